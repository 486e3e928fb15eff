// The history of a server: what is written can be read back, through crashes, restarts, steps of
// the clock and a disk that takes no more.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <iterator>
#include <random>

#include "history/keeper.h"
#include "history/reader.h"
#include "history/remote.h"
#include "history/selection.h"
#include "recording/excerpt.h"
#include "unit/machine/fake_tree.h"

namespace rdt {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kThreeAm = 1'772'334'000 * kSecond;  // 2026-03-01 03:00:00 UTC

// A server in whose every second "web" moves between 90 and 120 bytes, and waits 5 ns behind "hog".
class Histories : public FakeTree {
protected:
    void SetUp() override { start(); }
    void TearDown() override {
        keeper.reset();
        FakeTree::TearDown();
    }

    void start(uint64_t limit_bytes = 64 << 20) {
        keeper.reset();
        keeper.emplace(HistoryFolder::open(root, limit_bytes).value(),
                       [this](const std::string& line) { logged.push_back(line); });
        give(Header{.time_ns = now_ns,
                    .realtime_ns = wall_ns,
                    .interval_ns = kSecond,
                    .events = {.occupancy = false, .local = false, .remote = false},
                    .monitors = {{"web", TargetKind::kCgroup, "web"}}});
    }
    void give(Record record) { keeper->add({std::move(record)}, clock_offset(wall_ns, now_ns)); }
    [[nodiscard]] Sample second_of(const std::string& monitor) const {
        Sample sample{.monitor = monitor, .start_ns = now_ns - kSecond, .end_ns = now_ns};
        sample.total = Figure::exact(0);
        if (monitor.starts_with("idle")) return sample;
        sample.total = {100, 90, 120, Quality::kEstimated, Reason::kParked};
        sample.wait_ns = 5;
        sample.waits = {{WaitCause::kNeighbour, "hog", 5}};
        return sample;
    }
    void pass(int seconds, const std::vector<std::string>& monitors = {"web"}) {
        for (int second = 0; second < seconds; second++) {
            now_ns += kSecond;
            wall_ns += kSecond;
            for (const std::string& monitor : monitors) give(second_of(monitor));
            give(Tick{now_ns - kSecond, now_ns});
        }
    }
    // Ends the server as a kill would, and leaves the files as they were.
    void crash() {
        fs::copy(root, root + "-copy");
        keeper.reset();
        fs::remove_all(root);
        fs::rename(root + "-copy", root);
    }

    std::vector<HistoryFile> files(Detail detail) {
        std::vector<HistoryFile> all = archive.list().value();
        std::erase_if(all, [&](const HistoryFile& it) { return it.detail != detail; });
        return all;
    }
    // Returns the summaries of each run, from `from` to `to` seconds after 03:00.
    std::vector<Sample> read(const std::vector<HistoryFile>& chosen, uint64_t from = 0,
                             uint64_t to = 100'000) {
        HistoryReader reader(archive, runs_in(archive, chosen).value());
        std::vector<Sample> summaries;
        do {
            std::optional<Record> record = reader.next().value();
            const uint64_t start_ns = std::get<Header>(record.value()).realtime_ns;
            Excerpt excerpt({std::max(kThreeAm + (from * kSecond), start_ns) - start_ns,
                             kThreeAm + (to * kSecond) - start_ns});
            Records out;
            for (; record; record = reader.next().value()) excerpt.add(std::move(*record), out);
            excerpt.finish(out);
            for (const Record& it : out)
                if (const auto* sample = std::get_if<Sample>(&it); sample && sample->summary)
                    summaries.push_back(*sample);
        } while (reader.next_run());
        return summaries;
    }

    FolderArchive archive{root};
    std::optional<HistoryKeeper> keeper;
    std::vector<std::string> logged;
    uint64_t now_ns = 5000 * kSecond;
    uint64_t wall_ns = kThreeAm;
};

MATCHER_P(HasSeconds, seconds, "") {
    const auto count = static_cast<uint64_t>(seconds);
    *result_listener << "from " << arg.total->low << " to " << arg.total->high.value_or(0);
    return arg.total->low == 90 * count && arg.total->high == 120 * count &&
           arg.waits == std::vector<WaitPart>{{WaitCause::kNeighbour, "hog", 5 * count}};
}

MATCHER_P(HasAGapAndSeconds, seconds, "") {
    *result_listener << "from " << arg.total->low << " to " << arg.total->high.value_or(0);
    return arg.total->low == 90 * static_cast<uint64_t>(seconds) && !arg.total->high;
}

TEST_F(Histories, HaveTheSameSumsAndBoundsInEveryDetail) {
    pass(180);
    EXPECT_EQ(files(Detail::kTenSeconds).at(1).name(), "00000002-20260301T030100Z-10s.rdt.gz");
    for (const Detail detail : kDetails) {
        EXPECT_THAT(read(files(detail)), ElementsAre(HasSeconds(180)));
        EXPECT_THAT(read(files(detail), 60, 120), ElementsAre(HasSeconds(60)));
    }
    EXPECT_THAT(read(files(Detail::kTenSeconds), 50, 80), ElementsAre(HasSeconds(30)));
    EXPECT_EQ(fs::status(root).permissions(), fs::perms::owner_all);
    for (const auto& file : fs::directory_iterator(root))
        EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Histories, HaveAnIntervalForARangeThatIsShorterThanOne) {
    pass(120);
    EXPECT_THAT(read(files(Detail::kTenSeconds), 26, 32), ElementsAre(HasSeconds(10)));
    EXPECT_THAT(read(files(Detail::kMinute), 70, 80), ElementsAre(HasSeconds(60)));
}

TEST_F(Histories, WriteIntervalsOfTenSecondsOnlyOnce) {
    for (int interval = 0; interval < 12; interval++) {
        now_ns += 10 * kSecond;
        wall_ns += 10 * kSecond;
        Sample sample = second_of("web");
        sample.start_ns = now_ns - (10 * kSecond);
        give(sample);
        give(Tick{.start_ns = sample.start_ns, .end_ns = now_ns, .interval_ns = 10 * kSecond});
    }
    EXPECT_THAT(files(Detail::kTenSeconds), testing::IsEmpty());
    EXPECT_EQ(runs_in(archive, files(Detail::kFull)).value().at(0).interval_ns, 10 * kSecond);
    EXPECT_THAT(read(files(Detail::kMinute)), ElementsAre(HasSeconds(12)));
    EXPECT_THAT(read(files(Detail::kFull), 50, 80), ElementsAre(HasSeconds(3)));
}

TEST_F(Histories, DoNotTakeAStallForALongInterval) {
    now_ns += 30 * kSecond;
    wall_ns += 30 * kSecond;
    give(Tick{.start_ns = now_ns - (30 * kSecond), .end_ns = now_ns, .cost = {.missed_ticks = 29}});
    pass(30);
    EXPECT_EQ(files(Detail::kTenSeconds).size(), 1U);
    EXPECT_EQ(runs_in(archive, files(Detail::kFull)).value().at(0).interval_ns, kSecond);
}

TEST_F(Histories, FollowAMonitorThatComesAndGoesWithinAMinute) {
    pass(55);
    const uint64_t born_ns = now_ns;
    give(Event{.kind = EventKind::kMonitorAdded,
               .monitor = "job",
               .time_ns = now_ns,
               .added = MonitorInfo{"job", TargetKind::kCgroup, "job"}});
    pass(12, {"web", "job"});
    give(Sample{.summary = true, .monitor = "job", .start_ns = born_ns, .end_ns = now_ns});
    pass(53);
    for (const Detail detail : kDetails) {
        EXPECT_THAT(read(files(detail)), ElementsAre(HasSeconds(12), HasSeconds(120)));
        EXPECT_THAT(read({files(detail).at(1)}), ElementsAre(HasSeconds(7), HasSeconds(60)));
    }
}

TEST_F(Histories, WriteAnIdleMonitorOnceAMinuteAndReadItInEveryInterval) {
    pass(60, {"idle", "web"});
    for (const auto& [detail, intervals] :
         {std::pair(Detail::kFull, 60), {Detail::kTenSeconds, 6}, {Detail::kMinute, 1}}) {
        GzipInput input(archive.open(files(detail).at(0)).value());
        int written = 0;
        for (std::string line; std::getline(input, line);)
            written += line.starts_with(R"({"type":"sample","monitor":"idle")") ? 1 : 0;
        EXPECT_EQ(written, 1) << intervals;
        const Sample idle = read(files(detail)).at(1);
        EXPECT_EQ(idle.total, Figure::exact(0));
        EXPECT_EQ(idle.end_ns - idle.start_ns, kPeriodNs);
    }
}

TEST_F(Histories, LoseOnlyTheIntervalThatACrashCutOff) {
    pass(74);
    const std::string last = root + '/' + files(Detail::kFull).back().name();
    const uintmax_t whole = fs::file_size(last);
    pass(1);
    crash();
    fs::resize_file(last, whole + 20);
    EXPECT_THAT(read(files(Detail::kFull)), ElementsAre(HasSeconds(74)));
    start();
    EXPECT_THAT(read(files(Detail::kMinute)), ElementsAre(HasSeconds(74)));
}

TEST_F(Histories, KeepTheClockAcrossARebootAndShowTheGap) {
    pass(30);
    crash();
    now_ns = 20 * kSecond;
    wall_ns += 90 * kSecond;
    start();
    pass(60);
    for (const Detail detail : kDetails) {
        EXPECT_THAT(read(files(detail)), ElementsAre(HasAGapAndSeconds(90)));
        EXPECT_THAT(read(files(detail), 120, 180), ElementsAre(HasSeconds(60)));
    }
}

TEST_F(Histories, LoseNothingToAStepOfTheClock) {
    pass(30);
    wall_ns += 3570 * kSecond;
    pass(60);
    wall_ns -= 3600 * kSecond;
    pass(60);
    for (const Detail detail : kDetails) {
        EXPECT_THAT(read(files(detail)), ElementsAre(HasAGapAndSeconds(90), HasSeconds(60)));
        EXPECT_THAT(read(files(detail), 3600, 3660), ElementsAre(HasSeconds(60)));
    }
}

TEST_F(Histories, AreOneRunThoughTheClockIsSetBackSlightly) {
    pass(30);
    wall_ns -= 2 * kSecond;
    pass(92);
    for (const Detail detail : kDetails)
        EXPECT_THAT(read(files(detail)), ElementsAre(HasSeconds(122)));
}

TEST_F(Histories, StayWithinTheirSizeAndGiveUpDetailFirst) {
    constexpr uint64_t kLimitBytes = 24 * 4096;
    put("notes.txt", "not ours");
    start(kLimitBytes);
    for (int minute = 0; minute < 7; minute++) {
        pass(60);
        uintmax_t bytes = 0;
        for (const auto& file : fs::directory_iterator(root)) bytes += file.file_size();
        ASSERT_LE(bytes, kLimitBytes);
    }
    EXPECT_THAT(read(files(Detail::kMinute)), ElementsAre(HasSeconds(420)));
    EXPECT_LT(files(Detail::kFull).size(), 3);
    EXPECT_TRUE(fs::exists(root + "/notes.txt"));
    EXPECT_THAT(logged, ElementsAre());
    EXPECT_THAT(read(select_files(archive, archive.list().value(), {kThreeAm, UINT64_MAX})),
                ElementsAre(HasSeconds(420)));
}

TEST_F(Histories, KeepTheirSumsThoughOneMinuteInDetailExceedsTheirSize) {
    start(40 * 4096);
    std::mt19937_64 random(1);
    for (int second = 0; second < 120; second++) {
        Conflict conflict;  // The sums leave conflicts out.
        while (conflict.comm.size() < 6000) conflict.comm += std::to_string(random());
        give(conflict);
        pass(1);
    }
    EXPECT_THAT(read(files(Detail::kMinute)), ElementsAre(HasSeconds(120)));
    EXPECT_THAT(logged, ElementsAre());
}

TEST_F(Histories, KeepTheOrderOfSamplesWhenAMonitorIsIdle) {
    pass(3, {"idle", "web"});
    HistoryReader reader(archive, runs_in(archive, files(Detail::kFull)).value());
    std::vector<std::string> names;
    while (const std::optional<Record> record = reader.next().value())
        if (const auto* it = std::get_if<Sample>(&*record)) names.push_back(it->monitor);
    EXPECT_THAT(names, ElementsAre("idle", "web", "idle", "web", "idle", "web"));
}

TEST_F(Histories, GoOnAfterADiskHasRefusedThem) {
    pass(20);
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit full{10, limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
    pass(5);
    setrlimit(RLIMIT_FSIZE, &limit);
    pass(35);
    EXPECT_THAT(logged, ElementsAre(HasSubstr("monitoring goes on"), HasSubstr("written again")));
    EXPECT_THAT(read(select_files(archive, archive.list().value(), {kThreeAm, UINT64_MAX})),
                ElementsAre(HasAGapAndSeconds(55)));
}

TEST_F(Histories, AreReadInLessDetailOverALongerRange) {
    std::mt19937_64 random(1);
    // Neither the files' size nor the number of monitors would be too much by itself.
    for (int idle = 0; idle < 200; idle++)
        give(Event{.kind = EventKind::kMonitorAdded, .added = MonitorInfo{std::to_string(idle)}});
    std::vector<std::string> crowd(60);
    for (int minute = 0; minute < 10; minute++) {
        for (std::string& name : crowd)
            for (name.clear(); name.size() < 200;) name += std::to_string(random());
        pass(60, crowd);
    }
    const auto details = [&](uint64_t minutes) {
        std::vector<Detail> found;
        for (const HistoryFile& file :
             select_files(archive, archive.list().value(),
                          {kThreeAm + (90 * kSecond), kThreeAm + ((minutes + 1) * kPeriodNs)}))
            found.push_back(file.detail);
        return found;
    };
    EXPECT_THAT(details(2), ElementsAre(Detail::kFull, Detail::kFull));
    EXPECT_EQ(details(9), std::vector(9, Detail::kTenSeconds));

    const std::vector<HistoryFile> chosen = select_files(
        archive, archive.list().value(),
        {kThreeAm + (70 * kSecond), kThreeAm + (80 * kSecond), kPeriodNs, 7 * kPeriodNs});
    EXPECT_EQ(chosen.at(1).detail, Detail::kFull);
    EXPECT_EQ(std::ranges::count(chosen, Detail::kFull, &HistoryFile::detail), 1);
}

TEST_F(Histories, RefuseASecondServerAndAFolderThatOthersCanWriteTo) {
    EXPECT_THAT(HistoryFolder::open(root, 1 << 20).error().message, HasSubstr("another rdt-trace"));
    fs::permissions(root, fs::perms::others_write, fs::perm_options::add);
    EXPECT_THAT(HistoryFolder::open(root, 1 << 20).error().message, HasSubstr("other users"));
}

TEST_F(Histories, AreTheSameThroughTheServer) {
    pass(70);
    ::setenv("RDT_TRACE_SOCKET", (root + "/socket").c_str(), 1);
    RemoteArchive remote;
    EXPECT_TRUE(remote.list().failed_with(ErrorKind::kNotFound));
    const ArchiveServer server(Listener::open(history_socket_path(), false).value(), root);
    EXPECT_EQ(remote.list().value(), archive.list().value());
    EXPECT_TRUE(remote.open({.number = 99}).failed_with(ErrorKind::kNotFound));

    HistoryReader near(archive, runs_in(archive, files(Detail::kFull)).value());
    HistoryReader far(remote, runs_in(remote, files(Detail::kFull)).value());
    size_t records = 0;
    for (; const std::optional<Record> record = near.next().value(); records++)
        ASSERT_EQ(far.next().value(), record);
    EXPECT_EQ(records, 1 + (2 * 70));
}

// The streams end at every place within the reader's buffers, and one is longer than those.
TEST_F(Histories, AreReadWholeHoweverTheirStreamsAreCut) {
    std::mt19937_64 random(1);
    std::string text;
    std::string bytes;
    for (int stream = 0; stream < 600; stream++) {
        std::string piece;
        const size_t size = stream == 7 ? 1 << 20 : random() % 3000;
        while (piece.size() < size) piece += std::to_string(random());
        Gzip gzip;
        bytes += gzip.add(piece.substr(0, size / 2));
        bytes += gzip.finish(piece.substr(size / 2));
        text += piece;
    }
    const auto text_of = [&](const std::string& content) {
        const HistoryFile file{.number = 9};
        put(file.name(), content);
        GzipInput input(archive.open(file).value());
        return std::string(std::istreambuf_iterator<char>(input), {});
    };
    EXPECT_TRUE(text_of(bytes) == text);
    // A power cut can leave zeros in place of the last write.
    EXPECT_TRUE(text_of(bytes + std::string(100, '\0')) == text);
    EXPECT_TRUE(text.starts_with(text_of(bytes.substr(0, bytes.size() / 2))));
    EXPECT_EQ(text_of("this is not gzip"), "");
}

TEST(HistoryFile, HasOnlyItsOwnNames) {
    const HistoryFile file{123'456'789, kThreeAm / kSecond, Detail::kMinute};
    EXPECT_EQ(HistoryFile::named(file.name()), file);
    for (const std::string& name : {"../" + file.name(), file.name() + "~", " " + file.name(),
                                    std::string("1-20260301T030000Z-60s.rdt.gz")})
        EXPECT_EQ(HistoryFile::named(name), std::nullopt) << name;
}

}  // namespace
}  // namespace rdt
