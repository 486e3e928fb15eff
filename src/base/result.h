// Errors as values. A message names the operation, the cause and, where there is one, the remedy.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <tl/expected.hpp>
#include <utility>

namespace rdt {

struct Error {
    int code = 0;  // an errno value
    std::string message;
    bool usage = false;  // what was asked is malformed, whatever the machine
};

template <class T = void>
struct [[nodiscard]] Result : tl::expected<T, Error> {
    using tl::expected<T, Error>::expected;
};
using Failure = tl::unexpected<Error>;

template <class... Args>
Failure fail(int code, fmt::format_string<Args...> format, Args&&... args) {
    return Failure(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

template <class... Args>
Failure fail_usage(fmt::format_string<Args...> format, Args&&... args) {
    return Failure(Error{EINVAL, fmt::format(format, std::forward<Args>(args)...), true});
}

inline std::string errno_text(int code) { return std::generic_category().message(code); }

// "cannot OPERATION: " and the text of errno.
template <class... Args>
Failure fail_errno(fmt::format_string<Args...> operation, Args&&... args) {
    const int code = errno;
    return fail(code, "cannot {}: {}", fmt::format(operation, std::forward<Args>(args)...),
                errno_text(code));
}

template <class T>
T unwrap(Result<T> result) {
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace rdt

// The value of a Result, or an early return of its error.
#define TRY(...) TRY_NUMBERED(__COUNTER__, __VA_ARGS__)
#define TRY_NUMBERED(number, ...) TRY_NAMED(number, __VA_ARGS__)
#define TRY_NAMED(number, ...)                                                       \
    ({                                                                               \
        auto tried##number = (__VA_ARGS__);                                          \
        if (!tried##number) return ::rdt::Failure(std::move(tried##number.error())); \
        ::rdt::unwrap(std::move(tried##number));                                     \
    })
