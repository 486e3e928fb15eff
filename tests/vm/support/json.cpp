#include "vm/support/json.h"

#include <nlohmann/json.hpp>
#include <ostream>
#include <stdexcept>

namespace rdt::vm {

Json::Json() : value_(std::make_shared<nlohmann::json>()) {}

Json Json::parse(std::string_view text) {
    auto value = std::make_shared<nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
    if (value->is_discarded()) throw std::runtime_error("not JSON: " + std::string(text));
    return Json(std::move(value));
}

Json Json::operator[](std::string_view key) const {
    return contains(key) ? Json({value_, &value_->at(key)}) : Json();
}

Json Json::operator[](size_t index) const {
    return value_->is_array() && index < size() ? Json({value_, &value_->at(index)}) : Json();
}

bool Json::contains(std::string_view key) const { return value_->contains(key); }
size_t Json::size() const { return value_->size(); }

std::vector<Json> Json::items() const {
    std::vector<Json> items;
    for (const auto& item : *value_) items.push_back(Json({value_, &item}));
    return items;
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::boolean() const { return value_->get<bool>(); }

uint64_t Json::number() const {
    if (!value_->is_number_unsigned()) throw std::runtime_error("not a count: " + dump());
    return value_->get<uint64_t>();
}

double Json::real() const { return value_->get<double>(); }
std::string Json::text() const { return value_->get<std::string>(); }
std::string Json::dump() const { return value_->dump(); }

bool Json::operator==(std::string_view text) const {
    return value_->is_string() && value_->get_ref<const std::string&>() == text;
}
bool Json::operator==(uint64_t number) const { return *value_ == number; }
bool Json::operator==(const Json& other) const { return *value_ == *other.value_; }

std::ostream& operator<<(std::ostream& out, const Json& json) { return out << json.dump(); }

}  // namespace rdt::vm
