tidld_library(tidld_remoteproc FOLDERS . USES tidld_board)
