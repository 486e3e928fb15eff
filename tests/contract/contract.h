// What the engine relies on from each interface of src/machine. The same tests run on the
// simulated machine and on Linux, which keeps the simulation honest.
//
// A rig plays the administrator and the workload, on 4 CPUs of which 0 and 1 share L3 0:
//
//   Fixture                       the base of the tests
//   open()                        a Machine, as another process would get it
//   woken(machine)                whether its clock is readable now
//   await_wake(machine)
//   spawn(cpu), spawn_forker(cpu) a sleeping process; a forker does its work in children
//   work(tid)                     runs it until it sleeps again, and gives the bytes that it moved
//   kill(tid)
//   make_class(name), put(group, tid), free_rmids(), unmount()
//   make_cgroup(path), remove_cgroup(path), enter(path, tid)
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>

#include "base/time.h"
#include "machine/machine.h"

namespace rdt::contract {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    return unwrap(std::move(result));
}

template <class T>
int errno_of(const Result<T>& result) {
    return result ? 0 : result.error().code;
}

inline Machine attached(Machine machine) {
    must(machine.resctrl->attach());
    return machine;
}

inline GroupEntry group_at(Resctrl& resctrl, const std::string& path) {
    const std::vector<GroupEntry> groups = must(resctrl.groups());
    const auto found = std::ranges::find(groups, path, &GroupEntry::path);
    if (found == groups.end()) throw std::runtime_error("no group is listed as /" + path);
    return *found;
}

}  // namespace rdt::contract
