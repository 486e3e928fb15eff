// Text in aligned columns.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace rdt {

// Terminal cells that printable text takes.
size_t display_width(std::string_view text);

// Exactly `width` cells: padded with spaces, or cut short.
enum class Align : bool { kLeft, kRight };
std::string fit(std::string_view text, size_t width, Align align = Align::kLeft);

// `text` in lines of at most `max_width` cells where its words allow, the later ones indented.
std::string wrap(std::string_view text, size_t indent, size_t max_width = 100);

// Rows arrive in batches. Columns never shrink, so that one batch lines up with the next.
class Grid {
public:
    void cell(std::string_view title, std::string text, Align align = Align::kRight);
    // Of a column that is left out for as long as all its cells are empty.
    void sparse_cell(std::string_view title, std::string text);
    void end_row();

    // The rows so far; under their titles the first time, and again when a column has grown.
    std::string take();
    void repeat_titles() { titled_ = false; }

    [[nodiscard]] size_t rows() const { return rows_.size(); }

private:
    struct Column {
        std::string title;
        Align align;
        size_t width;
        bool hidden = false;
    };
    [[nodiscard]] std::string line(const std::vector<std::string>& cells) const;

    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
    std::vector<std::string> row_;
    bool titled_ = false;
};

}  // namespace rdt
