// A hash table for the ledger's keys, which are small numbers packed into 64 bits.
//
// The engine looks one up for every entry of the ledger, so the table is flat: a lookup touches one
// cache line, and an insertion allocates nothing. An insertion invalidates all references.
#pragma once

#include <tsl/robin_map.h>

#include <cstdint>

namespace rdt {

// The table indexes by the low bits, so the high ones have to be mixed into them.
struct MixBits {
    size_t operator()(uint64_t bits) const {
        bits = (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15;
        return bits ^ (bits >> 32);
    }
};

template <class Value>
using BitsMap = tsl::robin_map<uint64_t, Value, MixBits>;

}  // namespace rdt
