#include "output/format.h"
#include "records/json.h"

namespace rdt {
namespace {

class JsonLines : public Format {
public:
    void add(const Record& record, std::string& out) override {
        out += to_json(record);
        out += '\n';
    }
};

}  // namespace

std::unique_ptr<Format> make_json() { return std::make_unique<JsonLines>(); }

}  // namespace rdt
