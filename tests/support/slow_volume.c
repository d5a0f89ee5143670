/* A view of a directory in which every request waits, as on a network volume.
 *
 *     slow_volume DIRECTORY MOUNT_POINT MICROSECONDS
 *
 * One thread queues the requests and serves each when it is due. So any number wait at once, and
 * little processor time is taken from what is being measured.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fuse.h>
#include <fuse_lowlevel.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RESULT(call) ((call) < 0 ? -errno : 0)
#define BELOW(path) ((path)[1] ? (path) + 1 : ".")
typedef const char *Path;
typedef struct fuse_file_info File;

static void *init(struct fuse_conn_info *connection, struct fuse_config *config) {
    /* The shortest time for which an NFS client trusts what it has seen. */
    config->entry_timeout = config->attr_timeout = 3;
    config->use_ino = config->hard_remove = 1;
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS);
    /* Or only 12 reads and closes could wait at once. */
    connection->max_background = connection->congestion_threshold = 4096;
    return NULL;
}

static int get_attributes(Path path, struct stat *answer, File *file) {
    return RESULT(file ? fstat(file->fh, answer) : lstat(BELOW(path), answer));
}

static int read_link(Path path, char *target, size_t size) {
    memset(target, 0, size);
    return RESULT(readlink(BELOW(path), target, size - 1));
}

static int create_file(Path path, mode_t mode, File *file) {
    return RESULT((int)(file->fh = open(BELOW(path), file->flags, mode)));
}

static int read_file(Path path, char *bytes, size_t size, off_t offset, File *file) {
    int count = pread(file->fh, bytes, size, offset);
    return count < 0 ? -errno : count;
}

static int write_file(Path path, const char *bytes, size_t size, off_t offset, File *file) {
    int count = pwrite(file->fh, bytes, size, offset);
    return count < 0 ? -errno : count;
}

static int list(
    Path path, void *answer, fuse_fill_dir_t add, off_t offset, File *file,
    enum fuse_readdir_flags flags
) {
    DIR *directory = opendir(BELOW(path));
    if (!directory) return -errno;
    for (struct dirent *entry; (entry = readdir(directory));) {
        struct stat known = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        add(answer, entry->d_name, &known, 0, 0);
    }
    return RESULT(closedir(directory));
}

static int open_file(Path path, File *file) { return create_file(path, 0, file); }
static int close_file(Path path, File *file) { return RESULT(close(file->fh)); }
static int remove_file(Path path) { return RESULT(unlink(BELOW(path))); }
static int make_directory(Path path, mode_t mode) { return RESULT(mkdir(BELOW(path), mode)); }
static int get_space(Path path, struct statvfs *answer) { return RESULT(statvfs(".", answer)); }
/* The wait stands for the server's flush. A real one would hold up every other request. */
static int flush_file(Path path, int data_only, File *file) { return 0; }

static int move(Path from, Path to, unsigned how) {
    return RESULT(renameat2(AT_FDCWD, BELOW(from), AT_FDCWD, BELOW(to), how));
}

static const struct fuse_operations OPERATIONS = {
    .init = init, .getattr = get_attributes, .readlink = read_link, .create = create_file,
    .open = open_file, .read = read_file, .write = write_file, .release = close_file,
    .readdir = list, .unlink = remove_file, .mkdir = make_directory, .rename = move,
    .statfs = get_space, .fsync = flush_file, .fsyncdir = flush_file,
};

/* NFS looks up a directory's names side by side. Debian 12's libfuse does not ask for that, so
 * this adds the flag to its first answer. */
ssize_t writev(int to, const struct iovec *parts, int count) {
    static int answers;
    if (!answers++) ((struct fuse_init_out *)parts[1].iov_base)->flags |= FUSE_PARALLEL_DIROPS;
    return syscall(SYS_writev, to, parts, count);
}

struct request {
    struct request *next;
    long due;
    size_t size;
    char bytes[];
};

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void serve(struct fuse_session *session, long delay) {
    struct request *first = NULL, *last = NULL;
    struct pollfd kernel = {.fd = fuse_session_fd(session), .events = POLLIN};
    struct fuse_buf received = {0};
    fcntl(kernel.fd, F_SETFL, O_NONBLOCK);
    while (!fuse_session_exited(session)) {
        long wait = first ? first->due - microseconds() : 500000;
        if (wait > 0) ppoll(&kernel, 1, &(struct timespec){.tv_nsec = wait * 1000}, NULL);
        while (fuse_session_receive_buf(session, &received) > 0) {
            struct request *request = malloc(sizeof *request + received.size);
            *request = (struct request){.due = microseconds() + delay, .size = received.size};
            memcpy(request->bytes, received.mem, received.size);
            last = *(first ? &last->next : &first) = request;
        }
        for (struct request *due; (due = first) && due->due <= microseconds(); free(due)) {
            first = due->next;
            fuse_session_process_buf(
                session, &(struct fuse_buf){.size = due->size, .mem = due->bytes}
            );
        }
    }
}

int main(int count, char **arguments) {
    struct fuse_args options = FUSE_ARGS_INIT(2, ((char *[]){"slow", "-odefault_permissions"}));
    struct fuse *volume = fuse_new(&options, &OPERATIONS, sizeof OPERATIONS, NULL);
    if (count != 4 || chdir(arguments[1]) || fuse_mount(volume, arguments[2])) return 1;
    fuse_set_signal_handlers(fuse_get_session(volume));
    serve(fuse_get_session(volume), atol(arguments[3]));
    fuse_unmount(volume);
}
