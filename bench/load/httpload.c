// Closed-loop HTTP load on loopback. Build: cc -O2 -o httpload httpload.c
//
// httpload PORT CLIENTS FILE
//
// FILE holds whole requests, each ended by a NUL. Each is sent once; any answer but a 2xx ends the run.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ANSWER = 1 << 16, READY = 256, GIVE_UP_S = 600 };

typedef struct {
  int fd;
  size_t filled;
  double sent_at;
  char answer[ANSWER];
} Client;

static char *next, *end;

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static void send_next(Client *client) {
  if (next == end) return;
  size_t left = strlen(next);
  client->filled = 0;
  client->sent_at = now();
  for (ssize_t wrote; left; left -= wrote, next += wrote)
    if ((wrote = write(client->fd, next, left)) < 0) fail("cannot write");
  next++;
}

static int answered(Client *client) {
  ssize_t size = read(client->fd, client->answer + client->filled, ANSWER - 1 - client->filled);
  if (size <= 0) fail("the server closed a connection");
  client->answer[client->filled += size] = 0;
  char *body = strstr(client->answer, "\r\n\r\n"), *length = strcasestr(client->answer, "content-length:");
  if (!body || client->answer + client->filled < body + 4 + (length ? atol(length + 15) : 0)) return 0;
  if (client->answer[9] != '2') fail(client->answer);
  return 1;
}

static int ascending(const void *a, const void *b) { return *(double *)a > *(double *)b ? 1 : -1; }

int main(int argc, char **argv) {
  if (argc != 4) fail("usage: httpload PORT CLIENTS FILE");
  int count = atoi(argv[2]), file = open(argv[3], O_RDONLY), poller = epoll_create1(0), on = 1;
  size_t size = lseek(file, 0, SEEK_END), total = 0, done = 0;
  if ((next = mmap(0, size, PROT_READ, MAP_PRIVATE, file, 0)) == MAP_FAILED) fail("cannot read the requests");
  end = next + size;
  for (char *at = next; at < end; at += strlen(at) + 1) total++;
  double *latency = calloc(total, sizeof *latency);
  Client *clients = calloc(count, sizeof *clients);
  alarm(GIVE_UP_S);

  struct sockaddr_in to = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
  for (Client *client = clients; client < clients + count; client++) {
    if (connect(client->fd = socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to)) fail("cannot connect");
    setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    epoll_ctl(poller, EPOLL_CTL_ADD, client->fd, &(struct epoll_event){EPOLLIN, {.ptr = client}});
  }
  double started = now();
  for (int i = 0; i < count; i++) send_next(clients + i);
  for (struct epoll_event ready[READY]; done < total;)
    for (int i = 0, n = epoll_wait(poller, ready, READY, -1); i < n; i++) {
      Client *client = ready[i].data.ptr;
      if (!answered(client)) continue;
      latency[done++] = now() - client->sent_at;
      send_next(client);
    }
  double seconds = now() - started;
  qsort(latency, total, sizeof *latency, ascending);
  printf("{\"per_s\":%.1f,\"p50_ms\":%.2f,\"p99_ms\":%.2f}\n", total / seconds, latency[total / 2] * 1e3,
         latency[total * 99 / 100] * 1e3);
}
