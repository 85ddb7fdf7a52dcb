// The race's floor: it starts bash for each call and sends the history again, and does nothing else.
// It can read no replies but those of race.py's mock.
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 18080
#define BEFORE_COMMAND "{\\\"command\\\": \\\""
#define LAST_EVENT "\"message_stop\"}\n\n"
#define HISTORY_END "]}]}"

static char history[8 << 20] = "{\"messages\":[{\"content\":[{}";
static char reply[64 << 10];

// Sends the history up to `end`. Gives the command that the reply calls for, or NULL.
static char *ask(int model, const char *end) {
    size_t size = end - history, filled = 0;
    char head[80];
    struct iovec parts[] = {{head, 0}, {history, size}, {HISTORY_END, strlen(HISTORY_END)}};
    parts[0].iov_len = snprintf(head, sizeof head, "POST /v1/messages HTTP/1.1\r\ncontent-length: %zu\r\n\r\n",
                                size + parts[2].iov_len);
    if (writev(model, parts, 3) < 0) err(1, "send");
    for (reply[0] = 0; !strstr(reply, LAST_EVENT); reply[filled] = 0) {
        ssize_t count = read(model, reply + filled, sizeof reply - 1 - filled);
        if (count <= 0) errx(1, "the reply was cut short");
        filled += count;
    }
    char *call = strstr(reply, BEFORE_COMMAND);
    return call ? strtok(call + strlen(BEFORE_COMMAND), "\\") : NULL;
}

// Adds the command's result to the history at `end`, and gives the new end.
static char *add_result(char *end, char *command) {
    int pipe_ends[2];
    posix_spawn_file_actions_t redirect;
    pid_t child;
    char *argv[] = {"/bin/bash", "-c", command, NULL}, piece[64 << 10];
    if (pipe2(pipe_ends, O_CLOEXEC) || posix_spawn_file_actions_init(&redirect) ||
        posix_spawn_file_actions_adddup2(&redirect, pipe_ends[1], STDOUT_FILENO) ||
        posix_spawn(&child, argv[0], &redirect, NULL, argv, environ))
        errx(1, "cannot start bash");
    posix_spawn_file_actions_destroy(&redirect);
    close(pipe_ends[1]);

    end = stpcpy(end, ",{\"type\":\"tool_result\",\"content\":\"");
    for (ssize_t count; (count = read(pipe_ends[0], piece, sizeof piece)) > 0;) {
        for (char *byte = piece; byte < piece + count; byte++) {
            // The workloads print nothing else that JSON escapes.
            if (*byte == '\n') *end++ = '\\';
            *end++ = *byte == '\n' ? 'n' : *byte;
        }
    }
    close(pipe_ends[0]);
    waitpid(child, NULL, 0);
    return stpcpy(end, "\"}");
}

int main(void) {
    struct sockaddr_in mock = {.sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int model = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    if (setsockopt(model, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        connect(model, (struct sockaddr *)&mock, sizeof mock))
        err(1, "connect");
    char *end = strchr(history, 0);
    for (char *command; (command = ask(model, end));) end = add_result(end, command);
    puts(reply);
}
