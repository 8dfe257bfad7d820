# What the guest of the kernel test runs besides the product.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
    return()
endif()

add_executable(standin-dsp guest/dsp.c)
