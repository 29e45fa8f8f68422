// For the cases about virtual memory, and about what two processes share.
#pragma once

#include <sys/socket.h>

#include <cstring>
#include <filesystem>

#include "processes.h"

// The virtual GPU has neither virtual memory nor IPC, so AMD's runtime can judge neither.
inline void need_real_device() { skip_if_departs("The device"); }

// HIP 5.3 has reordered the fields.
inline hipMemAllocationProp device_memory(hipMemAllocationHandleType handle = hipMemHandleTypeNone, int device = 0) {
    hipMemAllocationProp wanted{};
    int before_5_3[] = {0, hipMemLocationTypeDevice, device, handle, hipMemAllocationTypePinned};
    int since[] = {hipMemAllocationTypePinned, handle, hipMemLocationTypeDevice, device, 0};
    memcpy(&wanted, is_before(5, 3) ? before_5_3 : since, sizeof since);
    return wanted;
}

inline size_t granule() {
    size_t bytes;
    hipMemAllocationProp wanted = device_memory();
    OK(hipMemGetAllocationGranularity(&bytes, &wanted, hipMemAllocationGranularityMinimum));
    return bytes;
}

inline size_t granule_words() { return granule() / sizeof(u32); }

inline u32 *reserve(size_t granules) {
    void *start;
    OK(hipMemAddressReserve(&start, granules * granule(), 0, nullptr, 0));
    return static_cast<u32 *>(start);
}

inline hipMemGenericAllocationHandle_t physical(size_t granules = 1, hipMemAllocationProp wanted = device_memory()) {
    hipMemGenericAllocationHandle_t memory;
    OK(hipMemCreate(&memory, granules * granule(), &wanted, 0));
    return memory;
}

inline hipError_t allow(void *start, size_t granules, hipMemAccessFlags flags = hipMemAccessFlagsProtReadWrite,
                        int device = 0) {
    hipMemAccessDesc access{{hipMemLocationTypeDevice, device}, flags};
    return hipMemSetAccess(start, granules * granule(), &access, 1);
}

inline u32 *map_one(u32 *start, hipMemGenericAllocationHandle_t memory = physical()) {
    OK(hipMemMap(start, granule(), 0, memory, 0));
    OK(allow(start, 1));
    return start;
}

inline size_t open_descriptors() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// One end of a connection between two processes.
class Line {
  public:
    explicit Line(int socket) : socket(socket) {}

    template <class T = char>
    void send(const T &value = {}) {
        EQUAL(write(socket, &value, sizeof value), ssize_t(sizeof value));
    }

    template <class T = char>
    T receive() {
        T value;
        EQUAL(read(socket, &value, sizeof value), ssize_t(sizeof value));
        return value;
    }

    void send_descriptor(int descriptor) {
        Parcel parcel;
        parcel.control.descriptor = descriptor;
        CHECK(sendmsg(socket, &parcel.message, 0) == 1);
    }

    int receive_descriptor() {
        Parcel parcel;
        CHECK(recvmsg(socket, &parcel.message, 0) == 1);
        return parcel.control.descriptor;
    }

  private:
    struct Parcel {
        char byte = 0;
        iovec data{&byte, 1};
        // A cmsghdr and its data.
        struct {
            size_t length = CMSG_LEN(sizeof(int));
            int level = SOL_SOCKET, type = SCM_RIGHTS, descriptor = -1;
        } control;
        msghdr message{nullptr, 0, &data, 1, &control, sizeof control, 0};
    };

    int socket;
};

// A second process, which runs `body` with its end of the line. It must be made before the first HIP call.
class Partner : public Line {
  public:
    template <class Body>
    explicit Partner(Body body) : Line(start(body, id)) {}

    // It is left unreaped, as it is while its parent is busy in a HIP call.
    void wait_for_end(int code = CLD_EXITED, int status = 0) {
        siginfo_t how{};
        CHECK(waitid(P_PID, id, &how, WEXITED | WNOWAIT) == 0);
        EQUAL(how.si_code, code);
        EQUAL(how.si_status, status);
    }

    void crash() {
        kill(id, SIGKILL);
        wait_for_end(CLD_KILLED, SIGKILL);
    }

  private:
    template <class Body>
    static int start(Body body, pid_t &id) {
        int ends[2];
        CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
        id = fork();
        close(ends[id == 0]);
        if (id != 0) return ends[1];
        alarm(40);
        body(Line(ends[0]));
        exit(0);
    }

    pid_t id;
};
