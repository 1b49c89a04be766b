// What `porting/host` writes into a program. Every C++ file of a program starts with this header.
#pragma once
#include <lanewise/core.h>

#include <type_traits>
#include <typeinfo>
#include <utility>

#define LANEWISE_TEXT(...) LANEWISE_TEXT_OF(__VA_ARGS__)
#define LANEWISE_TEXT_OF(...) #__VA_ARGS__
#define LANEWISE_UNIQUE(prefix) LANEWISE_JOIN(prefix, __COUNTER__)
#define LANEWISE_JOIN(a, b) LANEWISE_JOIN_NOW(a, b)
#define LANEWISE_JOIN_NOW(a, b) a##b

// Each stands before a statement and makes one statement with it, so the rewrite needs no braces.
#define LANEWISE_SCOPE                           \
  if (::lanewise::Scope lanewise_scope; false) { \
  } else
#define LANEWISE_ARM(n)                 \
  if (::lanewise::take_arm(n), false) { \
  } else

// The first follows a kernel's body, which began `lines` earlier, and the second opens it.
#define LANEWISE_KERNEL(lines, ...)                   \
  static const int LANEWISE_UNIQUE(lanewise_kernel) = \
      ::lanewise::declare_kernel(LANEWISE_TEXT(__VA_ARGS__), nullptr, __FILE__, __LINE__ - lines);
#define LANEWISE_INSTANCE(...)                                                                     \
  struct lanewise_self {                                                                           \
    static const char* name() { return LANEWISE_TEXT(__VA_ARGS__); }                               \
    static int declare() {                                                                         \
      return ::lanewise::declare_kernel(name(), typeid(lanewise_self).name(), __FILE__, __LINE__); \
    }                                                                                              \
  };
#define LANEWISE_SYMBOL(name) \
  static const int LANEWISE_UNIQUE(lanewise_symbol) = ::lanewise::symbol(LANEWISE_TEXT(name), name);

namespace lanewise {

struct Scope {
  LANEWISE_INLINE Scope() { enter_scope(); }
  LANEWISE_INLINE ~Scope() { leave_scope(); }
};

// Vectors and the 16-bit floats name their own `lanewise_element`.
template <class T, class = void> struct ElementOf {
  static constexpr Element integer() {
    return Element(int(Element::i8) + 2 * __builtin_ctz(sizeof(T)) + !std::is_signed_v<T>);
  }
  static constexpr Element get() {
    if constexpr (std::is_same_v<T, float>) return Element::f32;
    else if constexpr (std::is_same_v<T, double>) return Element::f64;
    else if constexpr (std::is_integral_v<T>) return sizeof(T) <= 8 ? integer() : Element::opaque;
    else return Element::opaque;
  }
};

template <class T> struct ElementOf<T, std::void_t<decltype(T::lanewise_element)>> {
  static constexpr Element get() { return T::lanewise_element; }
};

template <class T> constexpr Element element_of = ElementOf<std::remove_cv_t<std::remove_all_extents_t<T>>>::get();

template <class T> int symbol(const char* name, T& variable) {
  declare_symbol(name, __builtin_addressof(variable), sizeof(T), element_of<T>);
  return 0;
}

template <class T> T& shared(const char* name) { return *static_cast<T*>(allocate_shared(name, sizeof(T))); }
template <class T> T& dynamic_shared() { return *static_cast<T*>(dynamic_shared_base()); }

template <class... P> struct Layout {
  Parameter parameters[sizeof...(P) + 1] = {};

  constexpr Layout() {
    size_t position = 0, end = 0;
    (add<P>(position++, end), ...);
  }

  template <class T> constexpr void add(size_t position, size_t& end) {
    using Pointee = std::remove_pointer_t<T>;
    size_t offset = (end + alignof(T) - 1) / alignof(T) * alignof(T);
    parameters[position] = {offset, sizeof(T), std::is_pointer_v<T>, std::is_const_v<Pointee>, element_of<Pointee>};
    end = offset + sizeof(T);
  }
};

// A kernel's body is compiled twice: once with the hooks that watch its accesses, and once without.
template <class Body, class Call, class Positions> struct Entry;

template <class Body, class... P, size_t... I>
struct Entry<Body, void (Body::*)(P...) const, std::index_sequence<I...>> {
  static constexpr Layout<std::decay_t<P>...> layout{};
  static constexpr bool has_reference = (std::is_reference_v<P> || ...);
  template <size_t Position> static constexpr size_t offset = layout.parameters[Position].offset;

  // The body captures nothing, so any address will do for it.
  __attribute__((noinline)) static void with_hooks(const void* anywhere, P... values) {
    (*static_cast<const Body*>(anywhere))(values...);
  }
  __attribute__((no_sanitize("thread"))) static void watched(const void* at) {
    with_hooks(at, *(std::decay_t<P>*)((char*)at + offset<I>)...);
  }
  __attribute__((no_sanitize("thread"))) static void unwatched(const void* at) {
    (*static_cast<const Body*>(at))(*(std::decay_t<P>*)((char*)at + offset<I>)...);
  }
};

// Each instance that is compiled declares itself as the program starts, whether or not it is launched.
template <class Self> struct Instance {
  static int number() {
    static const int declared = Self::declare();
    return (void)&at_start, declared;
  }
  static inline const int at_start = number();
};

template <class Self, class Body, class... A>
void kernel(const char* parameter_names, unsigned max_threads, Body, A&... values) {
  using Own = Entry<Body, decltype(&Body::operator()), std::index_sequence_for<A...>>;
  if (Own::has_reference) lacks("kernel parameters that are references");
  const void* addresses[] = {(const void*)__builtin_addressof(values)..., nullptr};
  bind({Self::name(), Instance<Self>::number(), parameter_names, max_threads, Own::watched, Own::unwatched},
       Own::layout.parameters, sizeof...(A), addresses);
}

// Stands for a vendor's function that the emulator does not have, so that only a run that calls it is stopped.
struct Lacking {
  explicit Lacking(const char* name) { lacks(name); }
  template <class T> operator T() const { __builtin_unreachable(); }
};

template <class To, class From> LANEWISE_INLINE To reinterpret(const From& from) {
  To to{};
  __builtin_memcpy((void*)&to, (const void*)&from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

struct DeviceHeap {};

template <class T> struct Same {
  using type = T;
};
// A parameter that converts its argument, as in an overload, and takes no part in deduction.
template <class T> using Like = typename Same<T>::type;

}  // namespace lanewise

inline void* operator new(size_t size, lanewise::DeviceHeap) { return lanewise::device_malloc(size); }
inline void* operator new[](size_t size, lanewise::DeviceHeap) { return lanewise::device_malloc(size); }
