/* The ways in which Caffe's files spell a layer's type. */
#include "client/import/caffe/caffe.h"

#include <ctype.h>

bool caffe_same_type(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += *a == '_';
        b += *b == '_';
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b) || !*a)
            return !*a && !*b;
    }
}

const char *caffe_numbered_type(unsigned long number)
{
    static const char *const numbered[] = {[1] = "Accuracy",
                                           [3] = "Concat",
                                           [4] = "Convolution",
                                           [5] = "Data",
                                           [6] = "Dropout",
                                           [7] = "EuclideanLoss",
                                           [8] = "Flatten",
                                           [14] = "InnerProduct",
                                           [15] = "LRN",
                                           [17] = "Pooling",
                                           [18] = "ReLU",
                                           [19] = "Sigmoid",
                                           [20] = "Softmax",
                                           [21] = "SoftmaxLoss",
                                           [22] = "Split",
                                           [23] = "TanH",
                                           [25] = "Eltwise",
                                           [26] = "Power",
                                           [27] = "SigmoidCrossEntropyLoss",
                                           [28] = "HingeLoss",
                                           [30] = "ArgMax",
                                           [33] = "Slice",
                                           [37] = "ContrastiveLoss",
                                           [39] = "Deconvolution"};
    return number < COUNT_OF(numbered) ? numbered[number] : NULL;
}
