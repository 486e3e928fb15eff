add_part(analysis rdt_output)
