add_part(client rdt_engine PRIVATE rdt_machine)
