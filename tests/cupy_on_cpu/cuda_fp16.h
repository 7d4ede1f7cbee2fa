// As much of CUDA's half-precision type as CuPy's headers use.
#pragma once

struct __half_raw {
  unsigned short x;
};

struct __half {
  _Float16 value;

  __half() {}
  __half(__half_raw raw) { memcpy(&value, &raw.x, sizeof value); }
  template <class T>
  __half(T number) : value(static_cast<_Float16>(number)) {}

  operator float() const { return value; }
  operator __half_raw() const {
    __half_raw raw;
    memcpy(&raw.x, &value, sizeof value);
    return raw;
  }
};

typedef __half half;

inline __half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
inline unsigned short __half_as_ushort(__half number) { return static_cast<__half_raw>(number).x; }
inline bool __hisnan(__half number) { return isnan(static_cast<float>(number)); }
inline int __hisinf(__half number) { return isinf(static_cast<float>(number)); }
