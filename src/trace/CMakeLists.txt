lanewise_part(trace USES launch)
lanewise_embed(trace page.inc ${CMAKE_CURRENT_SOURCE_DIR}/page.html)
