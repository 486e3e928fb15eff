#include "commands/observed_session.h"

#include "base/text.h"
#include "commands/observer.h"
#include "commands/verdict_events.h"
#include "commands/victim_sampler.h"
#include "experiment/leftovers.h"
#include "machine/linux/capacity.h"
#include "machine/linux/linux_host.h"
#include "machine/linux/linux_procfs.h"
#include "machine/linux/system_info.h"
#include "output/notes.h"

namespace rdt {
namespace {

class ObservedSession final : public Session {
public:
    ObservedSession(std::unique_ptr<Session> inner, const RunPlan& plan,
                    std::vector<std::string> arguments, VerdictEvents events)
        : inner_(std::move(inner)),
          events_(std::move(events)),
          arguments_(std::move(arguments)),
          capacity_(plan.capacity) {
        if (!plan.print.victim.empty()) sampler_.emplace(plan.print.victim, host_, procfs_);
    }

    [[nodiscard]] int fd() const override { return inner_->fd(); }
    [[nodiscard]] bool exhausted() const override { return inner_->exhausted(); }
    Result<Records> poll() override { return add_to(TRY(inner_->poll())); }
    Result<Records> sample() override { return add_to(TRY(inner_->sample())); }
    Result<Records> finish() override { return add_to(TRY(inner_->finish())); }

private:
    Records add_to(Records records) {
        if (auto* header = records.empty() ? nullptr : std::get_if<Header>(records.data())) {
            describe_machine(*header);
            Origin& origin = *header->origin;
            origin.command_line = "rdt-trace";
            for (const std::string& word : arguments_)
                origin.command_line += ' ' + printable(shell_word(word));
            if (capacity_) header->capacity = capacity_;
        }
        events_.hide_in(records);
        if (sampler_) sampler_->add_to(records);
        return records;
    }

    std::unique_ptr<Session> inner_;
    VerdictEvents events_;
    std::vector<std::string> arguments_;
    std::optional<uint64_t> capacity_;
    LinuxHost host_;
    LinuxProcfs procfs_;
    std::optional<VictimSampler> sampler_;
};

}  // namespace

void describe_machine(Header& header) {
    header.origin = {.host = printable(host_name()),
                     .processor = printable(with_base_frequency(read_processor().name)),
                     .kernel = printable(kernel_release())};
    header.capacity = saved_capacity();
}

Result<std::unique_ptr<Session>> open_observed_session(const RunPlan& plan,
                                                       const std::vector<std::string>& arguments,
                                                       const Signals& signals, Messages& messages) {
    if (const std::string report = undo_leftovers(); !report.empty()) messages.say(report);
    prepare_observer(plan.request);
    Request request = plan.request;
    const VerdictEvents events(request, !plan.print.victim.empty());
    return std::make_unique<ObservedSession>(
        TRY(Session::open(request, wait_until_stopped(signals, messages))), plan, arguments,
        events);
}

}  // namespace rdt
