/*
 * TI's AF_RPMSG, against a mock: this program's own socket, connect, bind and send, which check the
 * addresses and use local socket pairs. It shows the calls made, not that a kernel takes them.
 */
#include "tests/support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/endian.h"
#include "base/file.h"
#include "board/memory_map.h"
#include "board/remoteproc/endpoint.h"

enum { FAMILY = 41, TAKEN_ADDRESS = 900 };

static struct mock {
    int count;
    bool send_gives_zero; /* on success, as in older releases of TI's driver */
    struct mock_socket {
        int ours, theirs;
        uint32_t connected_to, bound_to;
    } sockets[2];
} mock;

static struct error err;

int socket(int domain, int type, int protocol)
{
    errno = EAFNOSUPPORT;
    if (domain != FAMILY)
        return -1;
    assert_int_equal(type & ~SOCK_CLOEXEC, SOCK_SEQPACKET);
    assert_in_range(mock.count, 0, 1);
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, type, protocol, pair), 0);
    mock.sockets[mock.count++] = (struct mock_socket){pair[0], pair[1]};
    return pair[1];
}

/* Checks that it is 12 bytes that name our family and DSP2, and gives the rpmsg address. */
static uint32_t address_in(const void *address, socklen_t size)
{
    const uint8_t *bytes = address;
    assert_int_equal(size, 12);
    assert_int_equal(load_le16(bytes), FAMILY);
    assert_int_equal(load_le32(bytes + 4), 3);
    return load_le32(bytes + 8);
}

static struct mock_socket *socket_of(int fd)
{
    return &mock.sockets[fd == mock.sockets[1].theirs];
}

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    socket_of(fd)->connected_to = address_in(addr.__sockaddr__, len);
    return 0;
}

int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    errno = EADDRINUSE;
    if (address_in(addr.__sockaddr__, len) == TAKEN_ADDRESS)
        return -1;
    socket_of(fd)->bound_to = address_in(addr.__sockaddr__, len);
    return 0;
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    ssize_t sent = sendto(fd, buf, n, flags, NULL, 0);
    return sent > 0 && mock.send_gives_zero ? 0 : sent;
}

/* The folder's name must not be taken for a pattern. */
static bool open_with(struct rpmsg_endpoint *endpoint, const char *below,
                      enum rpmsg_interface interface, int family)
{
    struct test_path folder = test_scratch("[board]"), made = test_scratch("[board]/%s", below);
    assert_ok(file_remove_tree(folder.text, &err) && file_make_folder(made.text, &err), &err);
    mock = (struct mock){0};
    return rpmsg_endpoint_open(endpoint, &(struct rproc){folder.text, folder.text, DSP2_NAME},
                               interface, family, &err);
}

/* Until its first message has come, TI's socket fails a read at once, as one that never blocks. */
static void the_first_answer_is_waited_for(void **state)
{
    (void)state;
    struct rpmsg_endpoint endpoint;
    assert_ok(open_with(&endpoint, "virtio1/virtio1.rpmsg-proto.-1.61/driver", RPMSG_AUTO, FAMILY),
              &err);
    assert_int_equal(fcntl(endpoint.receive_fd, F_SETFL, O_NONBLOCK), 0);
    pid_t core = fork();
    if (core == 0) {
        usleep(50000);
        _exit(write(socket_of(endpoint.receive_fd)->ours, "hello", 6) != 6);
    }
    char text[8];
    assert_int_equal(rpmsg_endpoint_receive(&endpoint, text, sizeof text), 6);
    assert_int_equal(waitpid(core, NULL, 0), core);
    rpmsg_endpoint_close(&endpoint);
}

static void one_socket_sends_and_another_receives(void **state)
{
    (void)state;
    struct rpmsg_endpoint endpoint;
    assert_ok(open_with(&endpoint, "virtio1/virtio1.rpmsg-proto.-1.61/driver", RPMSG_AUTO, FAMILY),
              &err);
    const struct mock_socket *sender = socket_of(endpoint.send_fd),
                             *receiver = socket_of(endpoint.receive_fd);
    assert_int_equal(sender->connected_to, 61);
    assert_int_equal(sender->bound_to + receiver->connected_to, 0);
    assert_in_range(receiver->bound_to, TAKEN_ADDRESS + 1, 1023);
    assert_int_equal(endpoint.reply_to, receiver->bound_to);

    char text[8];
    assert_ok(rpmsg_endpoint_send(&endpoint, "ask", 4, &err), &err);
    assert_int_equal(read(sender->ours, text, sizeof text), 4);
    mock.send_gives_zero = true;
    assert_ok(rpmsg_endpoint_send(&endpoint, "again", 6, &err), &err);
    assert_int_equal(read(sender->ours, text, sizeof text), 6);
    assert_int_equal(write(receiver->ours, "answer", 7), 7);
    assert_int_equal(rpmsg_endpoint_receive(&endpoint, text, sizeof text), 7);
    assert_string_equal(text, "answer");

    close(sender->ours);
    close(receiver->ours);
    assert_fails(rpmsg_endpoint_send(&endpoint, "ask", 4, &err), &err, ERR_UNAVAILABLE,
                 "cannot send");
    assert_int_equal(rpmsg_endpoint_receive(&endpoint, text, sizeof text), -1);
    rpmsg_endpoint_close(&endpoint);
    assert_int_equal(close(sender->theirs) + close(receiver->theirs), -2);
}

static void the_family_is_tried_only_if_asked_for_or_bound(void **state)
{
    (void)state;
    struct rpmsg_endpoint endpoint;
    const char *unbound = "remoteproc3#vdev0buffer/virtio0/virtio0.rpmsg-proto.-1.77";
    assert_fails(open_with(&endpoint, unbound, RPMSG_AUTO, FAMILY), &err, ERR_UNAVAILABLE,
                 "no channel");
    assert_fails(open_with(&endpoint, "virtio0/virtio0.rpmsg_chrdev.-1.61", RPMSG_AUTO, FAMILY),
                 &err, ERR_UNAVAILABLE, "load rpmsg_char");
    assert_int_equal(mock.count, 0);
    assert_fails(open_with(&endpoint, unbound, RPMSG_SOCKET, 45), &err, ERR_UNAVAILABLE,
                 "--rpmsg-family");
    assert_ok(open_with(&endpoint, unbound, RPMSG_SOCKET, FAMILY), &err);
    assert_int_equal(socket_of(endpoint.send_fd)->connected_to, 77);
    rpmsg_endpoint_close(&endpoint);
}

/* The numbers are those of net/rpmsg.h in TI's IPC. */
static void the_family_follows_the_kernels_release(void **state)
{
    (void)state;
    static const struct {
        const char *release;
        int family;
    } kernels[] = {{"4.4.84", 41},   {"4.9.69", 43}, {"4.14.108-ti-r131", 44}, {"4.19.94", 45},
                   {"5.10.168", 45}, {"5.15.0", 46}, {"6.1.80-ti", 46}};
    struct test_path root = test_scratch("root");
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        test_write(test_scratch("root/proc/sys/kernel/osrelease"),
                   bytes_of_text(kernels[i].release));
        assert_int_equal(rpmsg_socket_family(root.text, 0), kernels[i].family);
    }
    assert_int_equal(rpmsg_socket_family(root.text, 50), 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_answer_is_waited_for),
        cmocka_unit_test(one_socket_sends_and_another_receives),
        cmocka_unit_test(the_family_is_tried_only_if_asked_for_or_bound),
        cmocka_unit_test(the_family_follows_the_kernels_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
