#include "records/json.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/text.h"
#include "records/json_fields.h"
#include "records/names.h"
#include "records/schemata.h"

namespace rdt {
namespace {

constexpr size_t kMaxDepth = 16;

// In the order of Record's alternatives. A Sample may also be a "summary".
constexpr auto kTypes =
    std::to_array<std::string_view>({"header", "sample", "tick", "end", "conflict", "event",
                                     "switch", "owners", "verdict", "curve", "plan"});
static_assert(kTypes.size() == std::variant_size_v<Record>);

// A request's paths need not be UTF-8, so one that is not printable travels as an array of bytes.
enum class Message : uint8_t { kRecord, kRequest };

// Appends each field to the line at once. A tree of values would take twenty times as long, and a
// server writes every sample to its history.
class Writer {
public:
    explicit Writer(Message message) : message_(message) { line_.push_back('{'); }

    template <size_t Size, class T>
    void operator()(const char (&name)[Size], const T& field) {
        begin_item();
        line_.push_back('"');
        append({name, Size - 1});
        append("\":");
        encode(field);
    }
    template <size_t Size, class T>
    void operator()(const char (&name)[Size], const std::optional<T>& field) {
        if (field) (*this)(name, *field);
    }
    template <class T>
    void nullable(const auto& name, const std::optional<T>& field) {
        field ? (*this)(name, *field) : (*this)(name, nullptr);
    }
    void derived(const auto& name, const auto& field) { nullable(name, field); }

    [[nodiscard]] std::string line() && {
        line_.push_back('}');
        return fmt::to_string(line_);
    }

private:
    // Unlike the buffer's own append(), this copies a constant without a call.
    void append(std::string_view text) {
        const size_t size = line_.size();
        line_.resize(size + text.size());
        std::memcpy(line_.data() + size, text.begin(), text.size());
    }
    void append_quoted(std::string_view text) {
        line_.push_back('"');
        append(text);
        line_.push_back('"');
    }
    void begin_item() {
        const char last = line_[line_.size() - 1];
        if (last != '{' && last != '[') line_.push_back(',');
    }

    template <class T>
    void encode(const T& value) {
        if constexpr (std::is_same_v<T, bool>) {
            append(value ? "true" : "false");
        } else if constexpr (std::is_integral_v<T>) {
            const fmt::format_int digits(value);
            append({digits.data(), digits.size()});
        } else if constexpr (std::is_floating_point_v<T>) {
            append(nlohmann::json(value).dump());
        } else if constexpr (std::is_enum_v<T>) {
            static constexpr auto kNames = names_of(T{});
            const std::string_view name = kNames.at(static_cast<size_t>(value));
            name.empty() ? encode(nullptr) : append_quoted(name);
        } else {
            line_.push_back('{');
            json_fields::fields(*this, value);
            line_.push_back('}');
        }
    }
    void encode(std::nullptr_t /*null*/) { append("null"); }
    void encode(const std::string& text) {
        const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
        if (std::ranges::all_of(text, is_plain)) return append_quoted(text);
        const std::string shown = printable(text);
        if (message_ == Message::kRecord || shown == text)
            append(nlohmann::json(shown).dump());
        else
            encode(std::vector<uint8_t>(text.begin(), text.end()));
    }
    template <class T>
    void encode(const std::vector<T>& items) {
        line_.push_back('[');
        for (const T& item : items) {
            begin_item();
            encode(item);
        }
        line_.push_back(']');
    }
    void encode(const Schemata& schemata) { encode(schemata_lines(schemata)); }
    void encode(const std::map<std::string, Figure>& figures) {
        line_.push_back('{');
        for (const auto& [name, figure] : figures) {
            begin_item();
            encode(printable(name));
            line_.push_back(':');
            encode(figure);
        }
        line_.push_back('}');
    }

    Message message_;
    fmt::basic_memory_buffer<char, 4096> line_;
};

using Parsed = simdjson::dom::element;
using Object = simdjson::dom::object;

// Fills a struct from a JSON object, and remembers the path of the first field that does not fit.
class Reader {
public:
    Reader(const Object& object, Message message)
        : next_(object.begin()), end_(object.end()), message_(message) {}

    template <class T>
    void operator()(std::string_view name, T& field) {
        const auto found = find(name);
        const bool fits = found != end_ ? decode(found.value(), field)
                                        : message_ == Message::kRequest || decode_null(field);
        if (!fits && misfit_.empty()) note_misfit(name);
    }
    template <class T>
    void nullable(std::string_view name, std::optional<T>& field) {
        (*this)(name, field);
    }
    void derived(std::string_view name, const auto& /*field*/) { find(name); }

    // Reads a field that read() is still to find.
    void peek(std::string_view name, auto& field) const {
        Reader copy = *this;
        copy(name, field);
    }
    template <class T>
    Result<> read(T& value) {
        json_fields::fields(*this, value);
        if (misfit_.empty()) return {};
        return fail(EBADMSG, "the field {} is missing or has an impossible value", misfit_);
    }

private:
    // Each name is asked for only once, and usually in the order in which it was written. So the
    // search begins after the fields that have been read.
    Object::iterator find(std::string_view name) {
        auto it = next_;
        while (it != end_ && it.key() != name) ++it;
        if (it == next_ && it != end_) ++next_;
        return it;
    }
    void note_misfit(std::string_view name) {
        misfit_ = inner_misfit_.empty() ? name : fmt::format("{}.{}", name, inner_misfit_);
    }

    template <class T>
    static bool decode_name(std::string_view name, T& value) {
        static constexpr auto kNames = names_of(T{});
        const auto found = std::ranges::find(kNames, name);
        if (found == kNames.end()) return false;
        value = static_cast<T>(found - kNames.begin());
        return true;
    }
    template <class T>
    static bool decode_null(T& value) {
        if constexpr (std::is_enum_v<T>) return decode_name("", value);
        return false;
    }
    template <class T>
    static bool decode_null(std::optional<T>& /*value*/) {
        return true;
    }

    template <class T>
    bool decode(const Parsed& json, T& value) {
        if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
            return json.get(value) == simdjson::SUCCESS;
        } else if constexpr (std::is_integral_v<T>) {
            std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> number = 0;
            if (json.get(number) != simdjson::SUCCESS || !std::in_range<T>(number)) return false;
            value = static_cast<T>(number);
            return true;
        } else if constexpr (std::is_enum_v<T>) {
            std::string_view name;
            return (json.is_null() || json.get(name) == simdjson::SUCCESS) &&
                   decode_name(name, value);
        } else {
            Object object;
            if (json.get(object) != simdjson::SUCCESS) return false;
            Reader inner(object, message_);
            json_fields::fields(inner, value);
            if (inner.misfit_.empty()) return true;
            inner_misfit_ = inner.misfit_;
            return false;
        }
    }
    bool decode(const Parsed& json, std::string& text) {
        if (std::string_view found; json.get(found) == simdjson::SUCCESS) {
            text = message_ == Message::kRecord ? printable(found) : std::string(found);
            return true;
        }
        std::vector<uint8_t> bytes;
        if (message_ == Message::kRecord || !decode(json, bytes)) return false;
        text.assign(bytes.begin(), bytes.end());
        return true;
    }
    template <class T>
    bool decode(const Parsed& json, std::optional<T>& value) {
        return json.is_null() || decode(json, value.emplace(T{}));
    }
    template <class T>
    bool decode(const Parsed& json, std::vector<T>& items) {
        // Room for more would let a short line of empty items take much memory.
        constexpr size_t kMostReserved = 64;
        simdjson::dom::array array;
        if (json.get(array) != simdjson::SUCCESS) return false;
        items.reserve(std::min(array.size(), kMostReserved));
        for (const Parsed item : array)
            if (!decode(item, items.emplace_back())) return false;
        return true;
    }
    bool decode(const Parsed& json, std::map<std::string, Figure>& figures) {
        Object object;
        if (json.get(object) != simdjson::SUCCESS) return false;
        for (const auto [name, figure] : object)
            if (!decode(figure, figures[printable(name)])) return false;
        return true;
    }
    // Schemata end up in scripts, so this takes only what the kernel could have written.
    bool decode(const Parsed& json, Schemata& schemata) {
        std::vector<std::string> lines;
        if (!decode(json, lines)) return false;
        const auto is_word = [](const std::string& text) {
            return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
                return std::isalnum(c) != 0 || c == '_';
            });
        };
        for (const std::string& line : lines) schemata.merge(parse_schemata(line));
        for (const auto& [resource, values] : schemata) {
            if (!is_word(resource)) return false;
            for (const auto& [domain, value] : values)
                if (!is_word(value)) return false;
        }
        return true;
    }

    Object::iterator next_;
    Object::iterator end_;
    Message message_;
    std::string misfit_;
    std::string inner_misfit_;
};

// The object lives as long as `parser`.
Result<Object> parse_object(simdjson::dom::parser& parser, std::string_view line,
                            size_t max_bytes) {
    if (line.size() > max_bytes) return fail(EBADMSG, "longer than {} MiB", max_bytes >> 20);
    // Some editors begin a file with this.
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    Object object;
    simdjson::error_code error =
        line.empty() ? simdjson::EMPTY : parser.allocate(line.size(), kMaxDepth + 1);
    if (error == simdjson::SUCCESS) error = parser.parse(line.begin(), line.size()).get(object);
    if (error == simdjson::MEMALLOC) return fail(ENOMEM, "too long for the memory that is left");
    if (error == simdjson::DEPTH_ERROR)
        return fail(EBADMSG, "nested more than {} levels deep", kMaxDepth);
    if (error != simdjson::SUCCESS) return fail(EBADMSG, "not a JSON object");
    return object;
}

template <size_t Index = 0>
Result<Record> empty_record(std::string_view type) {
    if constexpr (Index < kTypes.size()) {
        if (type == kTypes[Index]) return Record(std::in_place_index<Index>);
        return empty_record<Index + 1>(type);
    } else {
        if (type != "summary") return fail(ErrorKind::kUnknownRecord, "a record of unknown type");
        Sample summary;
        summary.summary = true;
        return Record(std::move(summary));
    }
}

}  // namespace

std::string to_json(const Record& record) {
    const auto* sample = std::get_if<Sample>(&record);
    const bool summary = sample != nullptr && sample->summary;
    Writer writer(Message::kRecord);
    writer("type", std::string(summary ? "summary" : kTypes.at(record.index())));
    std::visit([&](const auto& it) { json_fields::fields(writer, it); }, record);
    return std::move(writer).line();
}

std::string to_json(const Request& request) {
    Writer writer(Message::kRequest);
    json_fields::fields(writer, request);
    return std::move(writer).line();
}

Result<Record> record_from_json(std::string_view line) {
    simdjson::dom::parser parser;
    Reader reader(TRY(parse_object(parser, line, kMaxRecordBytes)), Message::kRecord);
    std::string type;
    reader("type", type);
    if (type.empty()) return fail(EBADMSG, "a JSON object without a type");
    if (type == "header") {
        // Before anything else, since a newer format may have changed the other fields.
        int version = 0;
        reader.peek("version", version);
        if (version > kFormatVersion)
            return fail(ErrorKind::kNewerFormat,
                        "format version {} is newer than this rdt-trace, which reads version {}; "
                        "upgrade rdt-trace",
                        version, kFormatVersion);
    }
    if (type == "event") {
        std::string kind;
        reader.peek("kind", kind);
        if (!kind.empty() && std::ranges::count(names_of(EventKind()), kind) == 0)
            return fail(ErrorKind::kUnknownRecord, "an event of unknown kind");
    }
    Record record = TRY(empty_record(type));
    TRY(std::visit([&](auto& it) { return reader.read(it); }, record));
    return record;
}

Result<Request> request_from_json(std::string_view line) {
    simdjson::dom::parser parser;
    const Object json = TRY(parse_object(parser, line, kMaxRequestBytes));
    Request request;
    TRY(Reader(json, Message::kRequest).read(request));
    return request;
}

}  // namespace rdt
