add_part(perf rdt_records)
