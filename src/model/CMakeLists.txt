add_part(model rdt_records)
