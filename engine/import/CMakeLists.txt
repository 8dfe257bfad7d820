tidld_library(tidld_import FOLDERS . graph float caffe onnx passes quantise
              USES tidld_engine $<TARGET_NAME_IF_EXISTS:tidld_image>
                   $<TARGET_NAME_IF_EXISTS:tidld_package> $<TARGET_NAME_IF_EXISTS:tidld_place> m)
