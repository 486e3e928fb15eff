find_package(Boost CONFIG REQUIRED) # only the headers of Boost.Container

add_part(model rdt_records Boost::headers)
