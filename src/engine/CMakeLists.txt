add_part(engine rdt_model)
