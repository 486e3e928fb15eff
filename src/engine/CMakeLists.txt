add_part(engine rdt_records PRIVATE rdt_model rdt_system rdt_ledger rdt_perf)
