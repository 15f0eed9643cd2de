lanewise_part(pipeline USES launch timing)
lanewise_embed(pipeline page.inc ${CMAKE_CURRENT_SOURCE_DIR}/page.html)
