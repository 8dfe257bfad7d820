#include "base/thread.h"

enum { STACK_BYTES = 1 << 20 };

bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument,
                  struct error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int failure = pthread_create(thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    if (failure)
        return fail_errno(err, failure, "cannot start the thread %s", name);
    pthread_setname_np(*thread, name);
    return true;
}
