// Functions that are inlined three deep, as templates and as members, beside one that is called.
#define DEVICE __attribute__((device))

template <typename T> struct Row {
    T *cells;
    DEVICE T &operator[](int index) const { return cells[index]; }
    DEVICE T sum(int count) const {
        T total = 0;
        for (int index = 0; index < count; index++) total += (*this)[index];
        return total;
    }
};

DEVICE __attribute__((noinline)) void halve(float *cell) { *cell /= 2; }

DEVICE static inline void total_into(Row<float> from, float *to, int count) {
    *to = from.sum(count);
    halve(to);
}

__attribute__((global)) void first(float *from, float *to, int count) { total_into({from}, to, count); }
__attribute__((global)) void second(int *cells, int count) { cells[0] = Row<int>{cells}.sum(count); }

struct dim3 { unsigned x, y, z; };
extern "C" int hipConfigureCall(dim3, dim3, unsigned long, void *);
