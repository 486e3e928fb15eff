#include "top/screen.h"

#include <langinfo.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <cstdlib>

#define NCURSES_NOMACROS
#include <curses.h>

namespace rdt {
namespace {

constexpr auto kPalette = std::to_array<short>(
    {COLOR_CYAN, COLOR_YELLOW, COLOR_GREEN, COLOR_MAGENTA, COLOR_BLUE, COLOR_RED});

std::string_view variable(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
}

std::optional<Key> key_of(int code) {
    switch (code) {
        case '<':
        case KEY_LEFT:
            return Key::kLeft;
        case '>':
        case 's':
        case KEY_RIGHT:
            return Key::kRight;
        case KEY_UP:
            return Key::kUp;
        case KEY_DOWN:
            return Key::kDown;
        case KEY_PPAGE:
            return Key::kPageUp;
        case KEY_NPAGE:
            return Key::kPageDown;
        case 'r':
            return Key::kReverse;
        case 'p':
        case ' ':
            return Key::kPause;
        case 'h':
        case '?':
            return Key::kHelp;
        default:
            return {};
    }
}

Failure unusable_terminal() {
    return fail(ENOTTY, "top cannot drive a terminal of type '{}'; set TERM, or use stat -I 1000",
                variable("TERM"));
}

}  // namespace

Result<> Screen::check_terminal() {
    if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0)
        return fail(ENOTTY, "top needs a terminal; for a pipe or a file, use stat -I 1000");
    if (variable("TERM").empty() || variable("TERM") == "dumb") return unusable_terminal();
    return {};
}

Result<std::unique_ptr<Screen>> Screen::open(const std::string& victim) {
    // NOLINTBEGIN(concurrency-mt-unsafe): ncurses follows the process's locale; top has one thread.
    const bool unicode = std::setlocale(LC_CTYPE, "") != nullptr &&
                         std::string_view(nl_langinfo(CODESET)) == "UTF-8";
    // NOLINTEND(concurrency-mt-unsafe)
    SCREEN* terminal = newterm(nullptr, stdout, stdin);
    if (terminal == nullptr) return unusable_terminal();
    auto screen = std::make_unique<Screen>(terminal, View(victim, unicode));
    constexpr int kEscapeDelayMs = 50;
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(kEscapeDelayMs);
    curs_set(0);
    screen->colours_ = variable("NO_COLOR").empty() && has_colors() && start_color() == OK &&
                       use_default_colors() == OK;
    for (size_t i = 0; screen->colours_ && i < kPalette.size(); ++i)
        init_pair(static_cast<short>(i + 1), kPalette.at(i), -1);
    return screen;
}

Screen::~Screen() {
    endwin();
    delscreen(terminal_);
}

void Screen::show(Records records) {
    bool changed = false;
    for (Record& record : records) changed = view_.add(std::move(record)) || changed;
    if (changed) draw();
}

bool Screen::read_keys() {
    bool changed = false;
    for (int code = getch(); code != ERR; code = getch()) {
        if (code == 'q' || code == 'Q') return false;
        if (const auto key = key_of(code)) view_.press(*key);
        changed = true;
    }
    if (changed) draw();
    return true;
}

void Screen::draw() {
    erase();
    int row = 0;
    for (const Line& line : view_.draw(static_cast<size_t>(COLS), static_cast<size_t>(LINES))) {
        move(row++, 0);
        for (const Snippet& snippet : line) {
            attr_t attributes = snippet.emphasis == Emphasis::kBold ? A_BOLD : A_NORMAL;
            if (snippet.emphasis == Emphasis::kReverse) attributes = A_REVERSE;
            const int pair = colours_ && snippet.colour > 0
                                 ? ((snippet.colour - 1) % int{kPalette.size()}) + 1
                                 : 0;
            attr_set(attributes, static_cast<short>(pair), nullptr);
            addstr(snippet.text.c_str());
        }
    }
    refresh();
}

}  // namespace rdt
