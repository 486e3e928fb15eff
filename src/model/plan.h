// Which cell gets which slot. Pure: the engine carries the answers out.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/interval.h"

namespace rdt {

// The group that a cell's members are in when they are in no slot. A slot serves one home.
using HomeId = uint64_t;
constexpr Rmid kNoSlot = 0;

enum class Priority : uint8_t {
    kPinned,
    kKeeps,  // wants only occupancy, which a turn cannot measure
    kShares,
};

// A cell that has members to put in a slot.
struct Demand {
    CellId cell = kNoCell;
    HomeId home = 0;
    Priority priority = Priority::kShares;
    uint64_t active_ns = 0;  // when it last ran
    uint64_t since_ns = 0;   // when it last got or lost a slot
    uint32_t turns = 0;
};

struct Slot {
    Rmid rmid = 0;
    HomeId home = 0;
    CellId cell = kNoCell;  // a cell without a demand keeps its slot, and its lines, until needed
    bool operator==(const Slot&) const = default;
};

struct Resize {
    std::vector<HomeId> create;  // most needed first
    std::vector<Rmid> remove;
};

// Fits the pool to `capacity` and shares it among homes. A freed RMID sits in limbo, so a slot that
// is in use goes to another home only if `may_transfer`.
Resize resize(std::span<const Demand> demands, std::span<const Slot> slots, size_t capacity,
              uint64_t now_ns, bool may_transfer);

// The slots, with the cells that should hold them now. A turn lasts at least `turn_ns`.
std::vector<Slot> plan(std::span<const Demand> demands, std::span<const Slot> slots,
                       uint64_t now_ns, uint64_t turn_ns);

// Sorts the demands, those with the best right to a slot first.
void sort_demands(std::span<Demand> demands, std::span<const Slot> slots, uint64_t now_ns,
                  uint64_t turn_ns);

// A thread or CPU that rdt-trace may move.
struct Member {
    uint32_t id = 0;
    CellId cell = kNoCell;  // none: it should be in no slot
    Rmid slot = kNoSlot;    // where it is
};

struct Move {
    uint32_t id = 0;
    CellId cell = kNoCell;
    Rmid from = kNoSlot;
    Rmid to = kNoSlot;
    bool operator==(const Move&) const = default;
};

// The moves that put each member in a slot of its cell, or else at home.
std::vector<Move> route(std::span<const Member> members, std::span<const Slot> slots);

}  // namespace rdt
