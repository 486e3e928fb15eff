add_part(system rdt_base rdt_records)
