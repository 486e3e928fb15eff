add_part(output rdt_records)
