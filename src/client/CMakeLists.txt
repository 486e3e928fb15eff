add_part(client rdt_records rdt_engine)
