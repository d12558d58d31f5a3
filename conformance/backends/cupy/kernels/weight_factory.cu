#include "half.cuh"
#include "reduce.cuh"

using Word = unsigned long long;

// One row. Indices are compared as floats, which is exact for the 2^24 elements that a tensor may have.
ROW_KERNEL check_range(Index count, const Half* __restrict__ halves, Index length, bool* ok, Index* first_failure) {
    FOR_EACH_ROW(row, count) {
        const float first = -row_max(length, [&](Index at) {
            return (halves[at].bits & ~HALF_SIGN) == HALF_INFINITY ? -float(at) : -LARGEST_FLOAT;
        });
        if (leads_row()) {
            *ok = first == LARGEST_FLOAT;
            *first_failure = first == LARGEST_FLOAT ? -1 : Index(first);
        }
    }
}

// minstd_rand0 from seed 1 is at 16807^n after n steps, so each thread can start anywhere.
KERNEL default_sequence(Index count, float* __restrict__ y, float low, float high) {
    constexpr Word MODULUS = 2147483647;
    FOR_EACH(at, count) {
        Word state = 1, leap = 16807;
        for (Index steps = at + 1; steps; steps /= 2, leap = leap * leap % MODULUS)
            if (steps % 2) state = state * leap % MODULUS;
        // Volatile, so that the product is rounded and not fused with the sum.
        volatile float offset = fminf(float(state - 1) * 0x1p-31f, 0x1.fffffep-1f) * (high - low);
        y[at] = offset + low;
    }
}

// SplitMix64's output at a position of its stream.
DEVICE Word random_word(unsigned seed, Index at) {
    Word word = seed + (at + 1) * 0x9e3779b97f4a7c15ull;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ull;
    word = (word ^ word >> 27) * 0x94d049bb133111ebull;
    return word ^ word >> 31;
}

DEVICE float unit_fraction(Word word) { return (word & 0xffffff) * 0x1p-24f; }

KERNEL uniform(Index count, float* __restrict__ y, float low, float high, unsigned seed) {
    FOR_EACH(at, count) y[at] = low + (high - low) * unit_fraction(random_word(seed, at));
}

// Box and Muller's method.
KERNEL normal(Index count, float* __restrict__ y, float mean, float deviation, unsigned seed) {
    FOR_EACH(at, count) {
        const Word word = random_word(seed, at);
        const float radius = sqrtf(-2 * logf(1 - unit_fraction(word)));
        y[at] = mean + deviation * radius * cosf(6.2831853f * unit_fraction(word >> 32));
    }
}
