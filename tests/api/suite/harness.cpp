// usage: suite [--list] [PREFIX...]
// Runs each case whose name starts with a prefix in a process of its own.
// Prints "ok NAME", "skipped NAME" or "FAILED NAME" for each.
//
// With LAZYHIP_ABI set to a release, such as 6.3, its rules apply, and the cases for others are left out.
// AMDS_OWN_RUNTIME=1 says that the calls reach AMD's runtime of that release, so that it judges the cases.
#include "harness.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

constexpr unsigned SECONDS_BEFORE_A_CASE_COUNTS_AS_HUNG = 60;
constexpr int SKIPPED = 77;

struct Entry {
    void (*body)();
    std::string setting;
};

std::map<std::string, Entry> &cases() {
    static std::map<std::string, Entry> all;
    return all;
}

// A new image, so that the case's setting is there before the library loads and the kernels register.
std::string verdict_in_own_process(const char *program, const std::string &name, std::string setting) {
    pid_t child = fork();
    if (child == 0) {
        bool keeps_release = getenv("LAZYHIP_ABI") && setting.rfind("LAZYHIP_ABI=", 0) == 0;
        if (!setting.empty() && !keeps_release) putenv(setting.data());
        alarm(SECONDS_BEFORE_A_CASE_COUNTS_AS_HUNG);
        execl("/proc/self/exe", program, "--here", name.c_str(), nullptr);
        _exit(127);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        printf("  %s\n", WTERMSIG(status) == SIGALRM ? "Hung" : strsignal(WTERMSIG(status)));
    return status == 0 ? "ok " : WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED ? "skipped " : "FAILED ";
}

bool is_for_another_run(const std::string &setting) {
    if (setting == "LAZYHIP_BACKEND=cpu") return on_amds_runtime();
    const char *release = getenv("LAZYHIP_ABI");
    const std::string name = "LAZYHIP_ABI=";
    return release && setting.rfind(name, 0) == 0 && (name + release).rfind(setting, 0) != 0;
}

}  // namespace

Case::Case(const char *file, const char *name, void (*body)(), std::initializer_list<const char *> settings) {
    for (std::string setting : settings) {
        if (is_for_another_run(setting)) continue;
        std::string suffix = settings.size() > 1 ? "/" + setting : "";
        cases()[std::filesystem::path(file).stem().string() + "/" + name + suffix] = {body, setting};
    }
}

std::string backend() {
    const char *setting = getenv("LAZYHIP_BACKEND");
    CHECK(setting);
    return setting;
}

int abi_major() {
    const char *setting = getenv("LAZYHIP_ABI");
    return setting ? atoi(setting) : HIP_VERSION_MAJOR;
}

bool is_before(int major, int minor) {
    const char *setting = getenv("LAZYHIP_ABI");
    std::pair release{abi_major(), by_abi(2, 3, 1)};
    if (setting) sscanf(setting, "%*d.%d", &release.second);
    return release < std::pair{major, minor};
}

bool on_amds_runtime() { return getenv("AMDS_OWN_RUNTIME"); }

// Under `lazyhip run`, dlopen would give lazyhip.
bool has(const char *function) {
    return !on_amds_runtime() || !getenv("LAZYHIP_RUNTIME") ||
           dlsym(dlmopen(LM_ID_BASE, getenv("LAZYHIP_RUNTIME"), RTLD_LAZY), function);
}

std::string beside_suite(const std::string &name) {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

std::string read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    CHECK(file.is_open());
    return {std::istreambuf_iterator<char>(file), {}};
}

std::string scratch_file() { return "/proc/self/fd/" + std::to_string(memfd_create("scratch", 0)); }

std::string stderr_of(void (*action)()) {
    int original = dup(STDERR_FILENO), capture = memfd_create("stderr", 0);
    dup2(capture, STDERR_FILENO);
    action();
    dup2(original, STDERR_FILENO);
    return read_file("/proc/self/fd/" + std::to_string(capture));
}

void skip(const char *reason) {
    printf("  %s\n", reason);
    fflush(stdout);
    _exit(SKIPPED);
}

int main(int argc, char **argv) {
    std::vector<std::string> prefixes(argv + 1, argv + argc);
    if (argc == 3 && prefixes[0] == "--here") return cases().at(prefixes[1]).body(), 0;
    bool list = argc > 1 && prefixes[0] == "--list";
    if (list) prefixes.erase(prefixes.begin());
    if (prefixes.empty()) prefixes.emplace_back();

    setvbuf(stdout, nullptr, _IOLBF, 0);
    int chosen = 0, failed = 0;
    for (const auto &entry : cases()) {
        const std::string &name = entry.first;
        if (std::none_of(prefixes.begin(), prefixes.end(),
                         [&](auto &prefix) { return name.rfind(prefix, 0) == 0; }))
            continue;
        std::string verdict = list ? "" : verdict_in_own_process(argv[0], name, entry.second.setting);
        printf("%s%s\n", verdict.c_str(), name.c_str());
        chosen++;
        failed += verdict == "FAILED ";
    }
    if (chosen == 0) fputs("no case has such a name; see --list\n", stderr);
    return chosen == 0 || failed != 0;
}
