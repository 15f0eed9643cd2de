lanewise_part(profile USES launch timing)
set(page view/page.html view/page.css view/charts.js view/page.js)  # the page first
list(TRANSFORM page PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
lanewise_embed(profile page.inc ${page})
