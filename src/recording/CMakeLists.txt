add_part(recording rdt_output)
