add_part(client rdt_records $<TARGET_NAME_IF_EXISTS:rdt_engine>)
