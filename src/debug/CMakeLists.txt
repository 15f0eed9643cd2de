lanewise_part(debug USES trace check LIBRARIES ${CMAKE_DL_LIBS})
