tidld_add_folders(firmware remoteproc emu ti_opencl doctor)
