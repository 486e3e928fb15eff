// Reads resctrl's counters, keeping as many of their files open as the process can spare.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "engine/domains.h"
#include "machine/linux/resctrl_fs.h"
#include "model/sampler.h"

namespace rdt {

class CounterFiles : public CounterReader {
public:
    explicit CounterFiles(const Domains& domains);

    void use(const ResctrlFs* resctrl);  // or none
    void add_group(Rmid rmid, std::string path, bool control);
    void remove_group(Rmid rmid) { groups_.erase(rmid); }
    void close_files();

    Reading read(Rmid rmid, DomainId domain, Counter counter) override;
    [[nodiscard]] uint64_t reads() const { return reads_; }

    // The groups that have answered Unassigned since the last call.
    std::vector<Rmid> take_unassigned() { return std::exchange(unassigned_, {}); }

private:
    struct Group {
        std::string path;
        bool control = false;
        std::map<std::pair<DomainId, Counter>, Fd> files;
    };

    Reading read_file(Group& group, DomainId domain, Counter counter);

    const Domains& domains_;
    const ResctrlFs* resctrl_ = nullptr;
    std::unordered_map<Rmid, Group> groups_;
    std::vector<Rmid> unassigned_;
    int first_spared_fd_ = 0;
    uint64_t reads_ = 0;
};

}  // namespace rdt
