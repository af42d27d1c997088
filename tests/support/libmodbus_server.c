/* A Modbus server on libmodbus, as a peer that shares no code with the gateway.
 *
 *   libmodbus_server tcp PORT
 *   libmodbus_server rtu DEVICE UNIT
 *
 * It prints one line when it is ready, and ends when its standard input does.
 */
#include <errno.h>
#include <modbus/modbus.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ENTRIES = 1000, BACKLOG = 128 };

static void fail(const char *what) {
    fprintf(stderr, "%s: %s\n", what, modbus_strerror(errno));
    exit(1);
}

static modbus_mapping_t *new_map(void) {
    modbus_mapping_t *map = modbus_mapping_new(ENTRIES, ENTRIES, ENTRIES, ENTRIES);
    for (int i = 0; i < ENTRIES; i++) {
        map->tab_bits[i] = map->tab_input_bits[i] = i % 2;
        map->tab_registers[i] = i;
        map->tab_input_registers[i] = 1000 + i;
    }
    return map;
}

/* `listener` is -1 on a serial line. */
static void serve(modbus_t *context, int listener) {
    modbus_mapping_t *map = new_map();
    fd_set watched;
    FD_ZERO(&watched);
    FD_SET(STDIN_FILENO, &watched);
    FD_SET(listener >= 0 ? listener : modbus_get_socket(context), &watched);
    puts("ready");
    fflush(stdout);
    for (;;) {
        fd_set readable = watched;
        if (select(FD_SETSIZE, &readable, NULL, NULL, NULL) < 0) continue;
        if (FD_ISSET(STDIN_FILENO, &readable)) return;
        for (int fd = 0; fd < FD_SETSIZE; fd++) {
            if (!FD_ISSET(fd, &readable)) continue;
            if (fd == listener) {
                int client = accept(listener, NULL, NULL);
                if (client >= 0 && client < FD_SETSIZE) FD_SET(client, &watched);
                continue;
            }
            uint8_t request[MODBUS_MAX_ADU_LENGTH];
            modbus_set_socket(context, fd);
            int size = modbus_receive(context, request);
            if (size > 0) {
                modbus_reply(context, request, size, map);
            } else if (size == 0 && listener < 0) {
                /* After a request for another unit, libmodbus skips that unit's reply. None will come. */
                modbus_receive(context, request);
            } else if (size < 0 && listener >= 0) {
                close(fd);
                FD_CLR(fd, &watched);
            }
        }
    }
}

int main(int argc, char **argv) {
    modbus_t *context;
    int listener = -1;
    signal(SIGPIPE, SIG_IGN);
    if (argc == 3 && !strcmp(argv[1], "tcp")) {
        context = modbus_new_tcp("127.0.0.1", atoi(argv[2]));
        if ((listener = modbus_tcp_listen(context, BACKLOG)) < 0) fail("listen");
    } else if (argc == 4 && !strcmp(argv[1], "rtu")) {
        context = modbus_new_rtu(argv[2], 9600, 'N', 8, 1);
        if (modbus_set_slave(context, atoi(argv[3])) < 0 || modbus_connect(context) < 0) fail("open");
    } else {
        fputs("usage: libmodbus_server tcp PORT | rtu DEVICE UNIT\n", stderr);
        return 2;
    }
    /* libmodbus sleeps this long before some exception replies. */
    modbus_set_response_timeout(context, 0, 1000);
    serve(context, listener);
    return 0;
}
