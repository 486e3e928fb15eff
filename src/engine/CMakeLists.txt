add_part(engine rdt_records PRIVATE rdt_model rdt_machine)
