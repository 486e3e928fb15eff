// The terminal of `top`, through ncurses. Destroying it gives the terminal back as it was.
#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "records/records.h"
#include "top/view.h"

struct screen;

namespace rdt {

class Screen {
public:
    // Whether open() can be expected to work; it changes nothing.
    static Result<> check_terminal();
    static Result<std::unique_ptr<Screen>> open(const std::string& victim);

    Screen(::screen* terminal, View view) : terminal_(terminal), view_(std::move(view)) {}
    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    ~Screen();

    void show(Records records);

    // Acts on the keys that are waiting, and on a new size. False once the user quits.
    bool read_keys();

private:
    void draw();

    ::screen* terminal_;
    View view_;
    bool colours_ = false;
};

}  // namespace rdt
