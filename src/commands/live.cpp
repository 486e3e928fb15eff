#include "commands/live.h"

#include <array>

#include "base/clock.h"
#include "commands/exit_status.h"
#include "commands/printer.h"
#include "output/phrases.h"
#include "output/units.h"

namespace rdt {
namespace {

// A table says itself what is not measured. JSON and CSV get a note on standard error, unless they
// go there themselves, where it would break them.
bool needs_note_without_rdt(const PrintPlan& plan) {
    return plan.output.format_or_table() != FormatName::kTable &&
           !(plan.to_stderr && plan.output.path.empty());
}

// Prints a live run. It repeats some events on standard error, and can show how the file grows.
class LivePrinter : public Consumer {
public:
    LivePrinter(Printer& printer, Messages& messages, const RunPlan& plan)
        : printer_(&printer),
          messages_(&messages),
          progress_(plan.shows_progress && !printer.on_terminal(), &messages),
          tells_of_no_rdt_(!plan.is_repetition && needs_note_without_rdt(plan.print)) {}

    Result<> take(Records records) override {
        for (const Record& record : records) {
            if (const auto* header = std::get_if<Header>(&record)) warn_of(*header);
            if (const auto* event = std::get_if<Event>(&record)) warn_of(*event);
        }
        TRY(printer_->take(std::move(records)));
        if (progress_.due())
            progress_.show(
                fmt::format("Recording: {:.0f} s, {} MiB. Ctrl-C ends it.",
                            seconds_between(start_ns_, now_ns()),
                            format_number(static_cast<double>(printer_->written()) / kMiB)));
        return {};
    }
    [[nodiscard]] pollfd watched() const override { return printer_->watched(); }

private:
    void warn_of(const Header& header) {
        if (tells_of_no_rdt_ && header.no_counters_because)
            messages_->say(what_is_not_measured(header));
    }

    // These events explain why an expected monitor is missing, so they also go to standard error.
    // One fault can make every pod's name unreadable, so only the first such event is repeated.
    void warn_of(const Event& event) {
        if (event.kind == EventKind::kNoMatch ||
            (event.kind == EventKind::kNameUnreadable && !std::exchange(warned_of_name_, true)))
            messages_->say(event.detail);
    }

    bool warned_of_name_ = false;
    Printer* printer_;
    Messages* messages_;
    Progress progress_;
    bool tells_of_no_rdt_;
    uint64_t start_ns_ = now_ns();
};

// Waits for the time of -D, and returns the ending if the run ends meanwhile. The command starts
// at once, so afterwards it is attached to like any other running process.
Result<std::optional<Ending>> delay(RunPlan& plan, const Signals& signals, ChildProcess* command) {
    if (command != nullptr) TRY(command->release());
    std::array<pollfd, 2> watched = {
        {{.fd = signals.fd(), .events = POLLIN},
         {.fd = command != nullptr ? command->fd() : -1, .events = POLLIN}}};
    poll(watched.data(), watched.size(),
         static_cast<int>(std::min<uint64_t>(plan.delay_ns / kMillisecond, INT32_MAX)));
    if (watched[0].revents != 0) return Ending::kSignal;
    if (watched[1].revents != 0) return Ending::kCommand;
    for (Target& target : plan.request.targets)
        if (target.kind == TargetKind::kCommand) target.kind = TargetKind::kProcess;
    return std::nullopt;
}

// The session ends when this returns, so resctrl is cleaned up before the caller waits for the
// command or for a reader.
Result<Ending> monitor(const Context& context, RunPlan& plan, Printer& printer,
                       const Signals& signals, Messages& messages, ChildProcess* command) {
    if (const auto early = plan.delay_ns > 0 ? TRY(delay(plan, signals, command)) : std::nullopt) {
        messages.say("the run ended within the delay, so nothing was counted");
        return *early;
    }
    const std::unique_ptr<Session> session = TRY(start_run(context, plan, signals, messages));
    LivePrinter live(printer, messages, plan);
    return follow(context.platform, *session, live, {signals.fd(), plan.duration_ns, command});
}

// Waits for the command, and returns its exit status. The command is first told to stop, unless it
// has exited or the run ended only because the other targets did.
int end_command(ChildProcess& command, const Signals& signals, Messages& messages, Ending ending,
                FlushPolicy& flush_policy) {
    // A command that ends within this time needs no word of explanation.
    constexpr int kQuietMs = 1000;
    bool signalled = false;
    if (ending != Ending::kCommand && ending != Ending::kTargets) {
        const auto received = signals.take().value_or(Signals::Received{SIGTERM});
        if (!received.from_terminal) command.signal(received.number);
        signalled = true;
        if (!readable(command.fd(), kQuietMs))
            messages.say(fmt::format(
                "waiting for the command (pid {}) to end; interrupt to leave it running",
                command.pid()));
    }
    for (;;) {
        std::array<pollfd, 2> watched = {
            {{.fd = command.fd(), .events = POLLIN}, {.fd = signals.fd(), .events = POLLIN}}};
        poll(watched.data(), watched.size(), -1);
        if (watched[0].revents != 0) break;
        const auto received = signals.take();
        flush_policy.stopped = flush_policy.stopped || received;
        if (received && std::exchange(signalled, true)) return kExitSignalled + received->number;
        if (received && !received->from_terminal) command.signal(received->number);
    }
    const int status = command.reap();
    const bool ended_by_us = ending == Ending::kDuration || ending == Ending::kConsumer;
    return ended_by_us && status == kExitSignalled + SIGTERM ? 0 : status;
}

struct Outcome {
    Result<Ending> ending;
    int status = 0;
};

Result<Outcome> run_once(const Context& context, RunPlan plan, const std::string& program,
                         Printer& printer, const Signals& signals, Messages& messages,
                         FlushPolicy& flush_policy) {
    std::optional<ChildProcess> command;
    if (!program.empty()) {
        command = TRY(ChildProcess::hold(program, plan.command, signals));
        for (Target& target : plan.request.targets)
            if (target.kind == TargetKind::kCommand) target.ids = {command->pid()};
    }

    Result<Ending> ending =
        monitor(context, plan, printer, signals, messages, command ? &*command : nullptr);
    if (!ending && printer.reader_gone())
        ending = signals.pending() ? Ending::kSignal : Ending::kConsumer;

    // A reader that keeps up gets the summary before whatever the command says as it ends.
    constexpr std::chrono::milliseconds kSummaryWait{200};
    printer.flush_within(kSummaryWait);
    flush_policy.stopped = signals.pending();
    int status = ending ? 0 : exit_status_of(ending.error());
    if (command && command->started()) {
        const int commands = end_command(*command, signals, messages,
                                         ending.value_or(Ending::kConsumer), flush_policy);
        if (ending) status = commands;
    } else if (command && command->reap() != kExitFailure && !ending) {
        status = exit_status_of_failed_exec(ending.error());
    } else if (command && ending) {
        status = kExitSignalled + signals.take().value_or(Signals::Received{SIGPIPE}).number;
    }
    return Outcome{std::move(ending), status};
}

}  // namespace

Result<int> run_live(const Context& context, RunPlan plan) {
    std::string program;
    if (!plan.command.empty()) {
        const Result<std::string> found = find_program(plan.command[0]);
        if (!found) {
            say(found.error().message);
            return exit_status_of_failed_exec(found.error());
        }
        program = *found;
    }
    const std::unique_ptr<Printer> printer = TRY(Printer::open(plan.print));
    const Signals signals = TRY(Signals::block());
    printer->start_queueing();
    Messages messages;

    // With -r, a run that fails or is stopped is the last one.
    FlushPolicy flush_policy{.stop_fd = signals.fd()};
    Outcome last;
    for (uint32_t run = 0; run < plan.runs; run++) {
        plan.is_repetition = run > 0;
        last = TRY(run_once(context, plan, program, *printer, signals, messages, flush_policy));
        if (!last.ending || last.status != 0 || flush_policy.stopped ||
            last.ending == Ending::kConsumer)
            break;
    }
    auto& [ending, status] = last;

    Result<> flushed = printer->finish();
    if (flushed || flushed.failed_with(ErrorKind::kReaderGone))
        flushed = printer->flush(flush_policy, messages);
    if (!flushed && ending) {
        ending = Failure(flushed.error());
        status = kExitFailure;
    }
    if (!ending)
        messages.say(ending.error().message);
    else if (const Result<> victim = printer->check_victim(); !victim && !printer->reader_gone())
        messages.say(victim.error().message);
    messages.flush(flush_policy);
    return status;
}

}  // namespace rdt
