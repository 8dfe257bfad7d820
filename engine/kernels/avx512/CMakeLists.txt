# The kernels that shuffle bytes, once more and under other names, for processors without VBMI.
add_library(tidld_without_vbmi OBJECT choose.c conv_band.c conv_bundles.c conv_gather.c
            conv_panel.c conv_prepare.c conv_rows.c conv_run.c conv_stage.c emitter.c pooling.c
            table.c ../micro/avx512.c)
separate_arguments(flags UNIX_COMMAND "${vnni_flags}")
target_compile_options(tidld_without_vbmi PRIVATE ${flags} ${kernel_options})
target_link_libraries(tidld_without_vbmi PRIVATE tidld_base)
foreach(name avx512_choose_kernel avx512_convolution avx512_max_pooling avx512_table micro_avx512
        emitter_begin emitter_begin_with_range emitter_end emitter_outlet emitter_put_rows
        emitter_put_run emitter_requantised vnni_emit_interleaved vnni_emit_pooled vnni_fill_panel
        vnni_gather vnni_gather_list vnni_multiply_bundles vnni_multiply_rows vnni_panel_picks
        vnni_run vnni_stage vnni_stager_create)
    target_compile_definitions(tidld_without_vbmi PRIVATE ${name}=${name}_without_vbmi)
endforeach()
