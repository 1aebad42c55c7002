//! The op table. A row is: meaning; variant, name, type rule, effect, accuracy, traits.

use super::Trait::{self, *};
use super::{Accuracy, Class, Effect, OpInfo, Signature, Slot};

const INFERRED: &[Trait] = &[InferTypeOpAdaptor];
const SPECULATES: &[Trait] = &[AlwaysSpeculatableImplTrait];
const COMMUTES: &[Trait] = &[Commutative];
const IDEMPOTENT: &[Trait] = &[Idempotent];
const NORMALIZES: &[Trait] = &[MemRefsNormalizable];
const LANEWISE: &[Trait] = &[ElementWise, Scalarizable, Vectorizable];
const PLANEWISE: &[Trait] = &[SameOperandsAndResultType, InferTypeOpAdaptor, Scalarizable, Vectorizable];
const SCOPE: &[Trait] = &[AutomaticAllocationScope, AffineScope];
const LOOP: &[Trait] = &[SingleBlock, SingleBlockImplicitTerminator(&[Op::Yield]), RecursiveMemoryEffects];
const BRANCH: &[Trait] = &[
    SingleBlock,
    SingleBlockImplicitTerminator(&[Op::Yield]),
    NoRegionArguments,
    RecursiveMemoryEffects,
    RecursivelySpeculatableImplTrait,
    AutomaticAllocationScope,
];
const COMPARISON: &[Trait] = &[
    SameTypeOperands,
    InferTypeOpAdaptor,
    AlwaysSpeculatableImplTrait,
    ElementWise,
    Scalarizable,
    Vectorizable,
];
const ARITHMETIC: &[Trait] = &[
    SameOperandsAndResultType,
    InferTypeOpAdaptor,
    AlwaysSpeculatableImplTrait,
    ElementWise,
    Scalarizable,
    Vectorizable,
    Tensorizable,
];

macro_rules! op_table {
    ($(
        #[doc = $meaning:literal]
        $variant:ident $name:literal $class:ident($($operand:ident),*) $(-> $result:ident)?,
        $effect:ident, $accuracy:ident, [$($traits:expr),*];
    )*) => {
        /// An operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op { $(#[doc = $meaning] $variant,)* }

        static ROWS: [OpInfo; Op::ALL.len()] = [$(OpInfo {
            name: $name,
            signature: Signature {
                class: Class::$class,
                operands: &[$(Slot::$operand),*],
                result: [$(Slot::$result)?].first().copied(),
            },
            effect: Effect::$effect,
            accuracy: Accuracy::$accuracy,
            meaning: if cfg!(feature = "text") { $meaning.trim_ascii_start() } else { "" },
            traits: &[$($traits),*],
        },)*];

        impl Op {
            /// Every op, in the order of the table.
            pub const ALL: &[Op] = &[$(Op::$variant),*];

            /// The op's row.
            pub const fn info(self) -> &'static OpInfo {
                &ROWS[self as usize]
            }

            /// The op with this name.
            pub fn from_name(name: &str) -> Option<Op> {
                match name {
                    $($name => Some(Op::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

op_table! {
    // Structure
    /// Holds kernels and constants, in any order.
    Module "module" Any(), Declare, Exact, [&[NoTerminator, HasOnlyGraphRegion, IsolatedFromAbove, SingleBlock, NoRegionArguments]];
    /// Runs its region once in each unit of a launch.
    Kernel "kernel" Any(), Control, Exact, [SCOPE, &[HasParent(&[Op::Module]), IsolatedFromAbove, HasParallelRegion, SingleBlock, SingleBlockImplicitTerminator(&[Op::Return])]];

    // Declarations
    /// Declares an assignable variable, with a first value or undefined.
    Var "var" Any(Rest) -> Stated, Declare, Exact, [];
    /// Declares an array for each unit, undefined on each entry to its scope.
    Local "local" Any() -> Stated, Declare, Exact, [];
    /// Declares an array for each cube, undefined when the cube starts.
    Shared "shared" Any() -> Stated, Declare, Exact, [];
    /// Declares a fragment for each plane, undefined on each entry to its scope.
    Matrix "matrix" Number() -> Stated, Declare, Exact, [];

    // Control flow
    /// Runs its first region where the condition holds, else its second.
    If "if" Any(Bool), Control, Exact, [BRANCH];
    /// Runs the region whose case holds the value, else its last.
    Switch "switch" Int(T), Control, Exact, [BRANCH];
    /// Counts from start while below end. Bounds and step are read once, and the counter never wraps.
    For "for" Int(T, T, Rest), Control, Exact, [LOOP, SCOPE, &[AttrSizedOperandSegments]];
    /// Runs its second region for as long as its first yields true.
    While "while" Any(Rest), Control, Exact, [LOOP, SCOPE];
    /// Runs its region until a `break`.
    Loop "loop" Any(Rest), Control, Exact, [LOOP, SCOPE];
    /// Ends a region and hands values to the op that holds it.
    Yield "yield" Any(Rest), Pure, Exact, [&[Terminator, ReturnLike, AlwaysSpeculatableImplTrait, HasParent(&[Op::If, Op::Switch, Op::For, Op::While, Op::Loop, Op::MatrixMap])]];
    /// Leaves the innermost loop, with its results.
    Break "break" Any(Rest), Control, Exact, [&[Terminator]];
    /// Starts the innermost loop's next round, with its carried values.
    Continue "continue" Any(Rest), Control, Exact, [&[Terminator]];
    /// Ends the unit.
    Return "return" Any(), Control, Exact, [&[Terminator]];
    /// Ends the unit with a fault.
    Unreachable "unreachable" Any(), Control, Exact, [&[Terminator]];

    // Moves and conversions
    /// Gives its literal operand.
    Constant "constant" Any(T) -> T, Pure, Exact, [INFERRED, &[ConstantLike, AlwaysSpeculatableImplTrait]];
    /// Gives its operand, bit for bit.
    Copy "copy" Any(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// Gives an undefined value.
    Undefined "undefined" Any() -> Stated, Pure, Exact, [SPECULATES];
    /// Gives the second operand where the first holds, else the third, bit for bit.
    Select "select" Any(Condition, T, T) -> T, Pure, Exact, [INFERRED, SPECULATES, &[ElementWise, Scalarizable, Vectorizable]];
    /// `as`: rounds once. Integers wrap; a float truncates, and is undefined where it does not fit its integer.
    Cast "cast" Plain(T) -> Stated, Pure, Exact, [SPECULATES, LANEWISE];
    /// As `cast`, but clamps to the finite values of the type. NaN becomes the integer 0.
    CastSat "cast_sat" Plain(T) -> Stated, Pure, Exact, [SPECULATES, LANEWISE];
    /// Reads the same bytes as another type of the same size.
    Reinterpret "reinterpret" Any(T) -> Stated, Pure, Exact, [SPECULATES];
    /// Packs a vector's elements, from the low bits.
    Pack "pack" Number(T) -> Stated, Pure, Exact, [SPECULATES];
    /// Gives a packed value's elements as a vector.
    Unpack "unpack" Packed(T) -> Derived, Pure, Exact, [INFERRED, SPECULATES];

    // Arithmetic
    /// `+`. Integers wrap.
    Add "add" Number(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// `-`. Integers wrap.
    Sub "sub" Number(T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// `*`. Integers wrap.
    Mul "mul" Number(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// `/`. Integers truncate; `x / 0` and `MIN / -1` are undefined.
    Div "div" Number(T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// `%`: exact, with the dividend's sign. For integers, undefined where `/` is.
    Rem "rem" Number(T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// The quotient rounded down; undefined where `/` is.
    DivFloor "div_floor" Int(T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// `%`, plus the divisor where their signs differ: it has the divisor's sign.
    RemFloor "rem_floor" Number(T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// The high half of the full product.
    MulHi "mul_hi" Int(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// The sum, clamped to the type.
    SaturatingAdd "saturating_add" Int(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// The difference, clamped to the type.
    SaturatingSub "saturating_sub" Int(T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// Unary `-`. Integers wrap.
    Neg "neg" Signed(T) -> T, Pure, Exact, [ARITHMETIC];
    /// The magnitude. `abs(MIN)` is `MIN`.
    Abs "abs" Number(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// `a * b + c`, rounded once.
    Fma "fma" Float(T, T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// `c` plus the products of the four signed bytes of `a` and of `b`, wrapping.
    Dp4a "dp4a" I32(T, T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// The lesser. Drops a NaN, and orders -0 below +0.
    Min "min" Number(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// The greater. Drops a NaN, and orders -0 below +0.
    Max "max" Number(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// As `min`, but NaN if either is.
    MinNan "min_nan" Float(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// As `max`, but NaN if either is.
    MaxNan "max_nan" Float(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// `max(min(x, high), low)`, of `(x, low, high)`.
    Clamp "clamp" Number(T, T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// As `clamp`, but NaN if any operand is.
    ClampNan "clamp_nan" Float(T, T, T) -> T, Pure, Exact, [ARITHMETIC];
    /// Rounds down to an integer.
    Floor "floor" Float(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// Rounds up to an integer.
    Ceil "ceil" Float(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// Rounds toward zero to an integer.
    Trunc "trunc" Float(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// Rounds to the nearest integer, ties away from zero.
    Round "round" Float(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// Rounds to the nearest integer, ties to even.
    RoundTiesEven "round_ties_even" Float(T) -> T, Pure, Exact, [ARITHMETIC, IDEMPOTENT];
    /// The square root, correctly rounded.
    Sqrt "sqrt" Float(T) -> T, Pure, Exact, [ARITHMETIC];
    /// `1 / x`, correctly rounded.
    Recip "recip" Float(T) -> T, Pure, Exact, [ARITHMETIC];

    // Functions that are computed in f64 and rounded once
    /// `1 / sqrt(x)`.
    Rsqrt "rsqrt" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// e to the power x.
    Exp "exp" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// 2 to the power x.
    Exp2 "exp2" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// `exp(x) - 1`, accurate near zero.
    ExpM1 "exp_m1" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The natural logarithm.
    Ln "ln" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// `ln(1 + x)`, accurate near zero.
    Ln1p "ln_1p" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The logarithm to base 2.
    Log2 "log2" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The logarithm to base 10.
    Log10 "log10" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The sine of radians.
    Sin "sin" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The cosine of radians.
    Cos "cos" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The tangent of radians.
    Tan "tan" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The inverse sine.
    Asin "asin" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The inverse cosine.
    Acos "acos" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The inverse tangent.
    Atan "atan" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The hyperbolic sine.
    Sinh "sinh" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The hyperbolic cosine.
    Cosh "cosh" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The hyperbolic tangent.
    Tanh "tanh" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The inverse hyperbolic sine.
    Asinh "asinh" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The inverse hyperbolic cosine.
    Acosh "acosh" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The inverse hyperbolic tangent.
    Atanh "atanh" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The error function.
    Erf "erf" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// Radians as degrees.
    ToDegrees "to_degrees" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// Degrees as radians.
    ToRadians "to_radians" Float(T) -> T, Pure, Approximate, [ARITHMETIC];
    /// The angle of the point `(y, x)`.
    Atan2 "atan2" Float(T, T) -> T, Pure, Approximate, [ARITHMETIC];
    /// x to a float power.
    Powf "powf" Float(T, T) -> T, Pure, Approximate, [ARITHMETIC];
    /// x to an integer power.
    Powi "powi" Float(T, I32s) -> T, Pure, Approximate, [INFERRED, SPECULATES, LANEWISE, &[SameOperandsShape]];
    /// `sqrt(x * x + y * y)`, without overflow on the way.
    Hypot "hypot" Float(T, T) -> T, Pure, Approximate, [ARITHMETIC, COMMUTES];
    /// `1 / hypot(x, y)`, without overflow on the way.
    Rhypot "rhypot" Float(T, T) -> T, Pure, Approximate, [ARITHMETIC, COMMUTES];

    // Comparisons
    /// `==`. NaN equals nothing, and -0 equals +0.
    Eq "eq" Plain(T, T) -> Bools, Pure, Exact, [COMPARISON, COMMUTES];
    /// `!=`: true where `==` is false.
    Ne "ne" Plain(T, T) -> Bools, Pure, Exact, [COMPARISON, COMMUTES];
    /// `<`; false with a NaN.
    Lt "lt" Number(T, T) -> Bools, Pure, Exact, [COMPARISON];
    /// `<=`; false with a NaN.
    Le "le" Number(T, T) -> Bools, Pure, Exact, [COMPARISON];
    /// `>`; false with a NaN.
    Gt "gt" Number(T, T) -> Bools, Pure, Exact, [COMPARISON];
    /// `>=`; false with a NaN.
    Ge "ge" Number(T, T) -> Bools, Pure, Exact, [COMPARISON];
    /// Whether x is NaN.
    IsNan "is_nan" Float(T) -> Bools, Pure, Exact, [COMPARISON];
    /// Whether x is either infinity.
    IsInfinite "is_infinite" Float(T) -> Bools, Pure, Exact, [COMPARISON];

    // Bits
    /// `&`.
    And "and" Bits(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES, IDEMPOTENT];
    /// `|`.
    Or "or" Bits(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES, IDEMPOTENT];
    /// `^`.
    Xor "xor" Bits(T, T) -> T, Pure, Exact, [ARITHMETIC, COMMUTES];
    /// `!`.
    Not "not" Bits(T) -> T, Pure, Exact, [ARITHMETIC];
    /// `<<`. Undefined for an amount that is negative, or the width or more.
    Shl "shl" Int(T, Amounts) -> T, Pure, Exact, [INFERRED, SPECULATES, LANEWISE, &[SameOperandsShape]];
    /// `>>`: arithmetic on signed types. Undefined where `<<` is.
    Shr "shr" Int(T, Amounts) -> T, Pure, Exact, [INFERRED, SPECULATES, LANEWISE, &[SameOperandsShape]];
    /// The bits in reverse order.
    ReverseBits "reverse_bits" Int(T) -> T, Pure, Exact, [ARITHMETIC];
    /// How many bits are set.
    CountOnes "count_ones" Int(T) -> U32s, Pure, Exact, [INFERRED, SPECULATES, LANEWISE];
    /// The zeros above the highest set bit; the width for 0.
    LeadingZeros "leading_zeros" Int(T) -> U32s, Pure, Exact, [INFERRED, SPECULATES, LANEWISE];
    /// The zeros below the lowest set bit; the width for 0.
    TrailingZeros "trailing_zeros" Int(T) -> U32s, Pure, Exact, [INFERRED, SPECULATES, LANEWISE];
    /// The position of the lowest set bit, from 1; 0 for 0.
    FindFirstSet "find_first_set" Int(T) -> U32s, Pure, Exact, [INFERRED, SPECULATES, LANEWISE];

    // Vectors
    /// `[a, b, ..]`: joins scalars or vectors into one vector.
    Vector "vector" Any(T, Rest) -> Derived, Pure, Exact, [INFERRED, SPECULATES, &[SameOperandsElementType]];
    /// Repeats a scalar in every element.
    Splat "splat" Any(T) -> Stated, Pure, Exact, [SPECULATES];
    /// `v[i]`. An index past the width is out of bounds.
    Extract "extract" Any(T, Index) -> Element, Checked, Exact, [INFERRED];
    /// The vector with one element replaced. An index past the width is out of bounds.
    Insert "insert" Any(T, Index, Element) -> T, Checked, Exact, [INFERRED];
    /// Adds the elements from first to last.
    Sum "sum" Number(T) -> Element, Pure, Ordered, [INFERRED, SPECULATES];
    /// `sum(a * b)`.
    Dot "dot" Number(T, T) -> Element, Pure, Ordered, [INFERRED, SPECULATES, COMMUTES, &[SameTypeOperands]];
    /// `sqrt(dot(v, v))`.
    Magnitude "magnitude" Float(T) -> Element, Pure, Ordered, [INFERRED, SPECULATES];
    /// Each element over `magnitude(v)`.
    Normalize "normalize" Float(T) -> T, Pure, Ordered, [INFERRED, SPECULATES, &[SameOperandsAndResultType]];

    // Memory
    /// `array[i]`. Out of bounds, it is a fault and gives an undefined value.
    Load "load" Any(Array, Index) -> T, Read, Exact, [INFERRED, NORMALIZES];
    /// `array[i] = v`. Out of bounds, it is a fault and writes nothing.
    Store "store" Any(MutArray, Index, T), Write, Exact, [NORMALIZES];
    /// Loads, or gives its last operand where the index is out of bounds.
    LoadOr "load_or" Any(Array, Index, T) -> T, Read, Exact, [INFERRED];
    /// Stores, or does nothing where the index is out of bounds.
    StoreIfInBounds "store_if_in_bounds" Any(MutArray, Index, T), Write, Exact, [];
    /// `sync_cube`, then a load; an atomic one from an atomic array.
    UniformLoad "uniform_load" Any(Array, Index) -> T, Sync, Exact, [INFERRED, NORMALIZES];
    /// Of `(to, at, from, at, count)`: copies a literal count of items, first to last.
    CopyRange "copy_range" Any(MutArray, Index, Array, Index, Index), Write, Exact, [NORMALIZES];
    /// The window from start up to end; empty if end is less. Making one never faults.
    Slice "slice" Any(Array, Index, Index) -> Derived, Pure, Exact, [INFERRED, SPECULATES];
    /// The same bytes as items of another type; as many as fit whole.
    View "view" Any(Array) -> Stated, Pure, Exact, [SPECULATES];
    /// The number of items; of a slice, end minus start.
    Len "len" Any(Array) -> Index, Pure, Exact, [INFERRED, SPECULATES];
    /// The number of a buffer's axes.
    Rank "rank" Any(Buffer) -> U32, Pure, Exact, [INFERRED, SPECULATES];
    /// The extent of an axis, in elements. An axis past the rank is out of bounds.
    Shape "shape" Any(Buffer, Index) -> Index, Checked, Exact, [INFERRED];
    /// The step along an axis, in elements. An axis past the rank is out of bounds.
    Stride "stride" Any(Buffer, Index) -> Index, Checked, Exact, [INFERRED];

    // Atomics: relaxed, and in order of unit. All but the store give the old value
    /// Reads.
    AtomicLoad "atomic_load" Number(Atomics, Index) -> T, Read, Exact, [INFERRED, NORMALIZES];
    /// Writes.
    AtomicStore "atomic_store" Number(MutAtomics, Index, T), Write, Exact, [NORMALIZES];
    /// Writes, and gives the old value.
    AtomicExchange "atomic_exchange" Number(MutAtomics, Index, T) -> T, Write, Exact, [INFERRED, NORMALIZES];
    /// Of `(array, i, expected, new)`: writes where the bits are as expected, and gives the old value.
    AtomicCompareExchange "atomic_compare_exchange" Number(MutAtomics, Index, T, T) -> T, Write, Exact, [INFERRED, NORMALIZES];
    /// Applies `add`, and gives the old value.
    AtomicAdd "atomic_add" Number(MutAtomics, Index, T) -> T, Write, Ordered, [INFERRED, NORMALIZES];
    /// Applies `sub`, and gives the old value.
    AtomicSub "atomic_sub" Number(MutAtomics, Index, T) -> T, Write, Ordered, [INFERRED, NORMALIZES];
    /// Applies `min`, and gives the old value.
    AtomicMin "atomic_min" Number(MutAtomics, Index, T) -> T, Write, Exact, [INFERRED, NORMALIZES];
    /// Applies `max`, and gives the old value.
    AtomicMax "atomic_max" Number(MutAtomics, Index, T) -> T, Write, Exact, [INFERRED, NORMALIZES];
    /// Applies `and`, and gives the old value.
    AtomicAnd "atomic_and" Int(MutAtomics, Index, T) -> T, Write, Exact, [INFERRED, NORMALIZES];
    /// Applies `or`, and gives the old value.
    AtomicOr "atomic_or" Int(MutAtomics, Index, T) -> T, Write, Exact, [INFERRED, NORMALIZES];
    /// Applies `xor`, and gives the old value.
    AtomicXor "atomic_xor" Int(MutAtomics, Index, T) -> T, Write, Exact, [INFERRED, NORMALIZES];

    // Synchronisation
    /// Orders memory among the units of the plane that are here together.
    SyncPlane "sync_plane" Any(), Sync, Exact, [];
    /// Waits for the cube, and orders memory within it.
    SyncCube "sync_cube" Any(), Sync, Exact, [];
    /// `sync_cube` between two fences.
    SyncStorage "sync_storage" Any(), Sync, Exact, [];
    /// Releases earlier accesses through later atomic writes, and acquires through earlier atomic reads.
    Fence "fence" Any(), Sync, Exact, [];
    /// Makes shared memory visible to the copy engine. It orders nothing between units.
    SyncAsyncProxy "sync_async_proxy" Any(), Sync, Exact, [];

    // Planes: each sees the units of its plane that reached it along the same path
    /// True in the lowest active unit.
    PlaneElect "plane_elect" Any() -> Bool, Plane, Exact, [INFERRED];
    /// Whether it holds in every active unit.
    PlaneAll "plane_all" Logic(T) -> T, Plane, Exact, [PLANEWISE, IDEMPOTENT];
    /// Whether it holds in some active unit.
    PlaneAny "plane_any" Logic(T) -> T, Plane, Exact, [PLANEWISE, IDEMPOTENT];
    /// A bit for each active unit in which it holds, from the low bit of element 0.
    PlaneBallot "plane_ballot" Any(Bool) -> Ballot, Plane, Exact, [INFERRED];
    /// As `plane_shuffle`, but undefined unless all active units name the same unit.
    PlaneBroadcast "plane_broadcast" Any(T, U32) -> T, Plane, Exact, [INFERRED, &[Scalarizable]];
    /// The value in the given unit of the plane; undefined if that is inactive or outside.
    PlaneShuffle "plane_shuffle" Any(T, U32) -> T, Plane, Exact, [INFERRED, &[Scalarizable]];
    /// `plane_shuffle` from `UNIT_POS_PLANE ^ mask`.
    PlaneShuffleXor "plane_shuffle_xor" Any(T, U32) -> T, Plane, Exact, [INFERRED, &[Scalarizable]];
    /// `plane_shuffle` from `UNIT_POS_PLANE - delta`.
    PlaneShuffleUp "plane_shuffle_up" Any(T, U32) -> T, Plane, Exact, [INFERRED, &[Scalarizable]];
    /// `plane_shuffle` from `UNIT_POS_PLANE + delta`.
    PlaneShuffleDown "plane_shuffle_down" Any(T, U32) -> T, Plane, Exact, [INFERRED, &[Scalarizable]];
    /// The sum, in butterfly order: neighbours first.
    PlaneSum "plane_sum" Number(T) -> T, Plane, Ordered, [PLANEWISE];
    /// The product, in butterfly order.
    PlaneProd "plane_prod" Number(T) -> T, Plane, Ordered, [PLANEWISE];
    /// The `min` of all.
    PlaneMin "plane_min" Number(T) -> T, Plane, Exact, [PLANEWISE, IDEMPOTENT];
    /// The `max` of all.
    PlaneMax "plane_max" Number(T) -> T, Plane, Exact, [PLANEWISE, IDEMPOTENT];
    /// The sum up to and with this unit, at distances 1, 2, 4 and so on.
    PlaneInclusiveSum "plane_inclusive_sum" Number(T) -> T, Plane, Ordered, [PLANEWISE];
    /// The inclusive sum of the active unit before; 0 in the first.
    PlaneExclusiveSum "plane_exclusive_sum" Number(T) -> T, Plane, Ordered, [PLANEWISE];
    /// The product up to and with this unit, in the order of the sum.
    PlaneInclusiveProd "plane_inclusive_prod" Number(T) -> T, Plane, Ordered, [PLANEWISE];
    /// The inclusive product of the active unit before; 1 in the first.
    PlaneExclusiveProd "plane_exclusive_prod" Number(T) -> T, Plane, Ordered, [PLANEWISE];

    // Matrices: a whole plane runs each, with the same operands in every unit
    /// Sets every element.
    MatrixFill "matrix_fill" Number(Fragment, T), Write, Exact, [];
    /// Of `(fragment, array, offset, stride)`: reads rows, or columns, that lie `stride` apart.
    MatrixLoad "matrix_load" Number(Fragment, Array, Index, Index), Write, Exact, [];
    /// Of `(array, offset, stride, fragment)`: writes rows, or columns, `stride` apart.
    MatrixStore "matrix_store" Number(MutArray, Index, Index, Fragment), Write, Exact, [];
    /// Of `(d, a, b, c)`: `d = a·b + c`, by the Hopper model.
    MatrixMma "matrix_mma" Number(Fragment, Fragment, Fragment, Fragment), Write, MatrixModel, [];
    /// Of `(to, from)`: `cast` of each element.
    MatrixCast "matrix_cast" Number(Fragment, Fragment), Write, Exact, [];
    /// Of `(to, from)`: sets each element to what its region yields from row, column and element.
    MatrixMap "matrix_map" Number(Fragment, Fragment), Write, Exact, [&[SingleBlock, SingleBlockImplicitTerminator(&[Op::Yield])]];

    // Composite: the interpreter expands these to the ops above. They stand together, for `is_composite`
    /// Groups the cubes in clusters of these literal sizes along X, Y and Z. It stands outside every block.
    ClusterDim "cluster_dim" Any(U32, U32, U32), Sync, Exact, [];
    /// `atomic_add` of each element of a vector, to the items from the index on.
    AtomicAddVector "atomic_add_vector" Float(MutAtomics, Index, Value) -> Derived, Write, Ordered, [INFERRED];
    /// Reads 1, 2 or 4 matrices of 8 by 8 halves, whose rows the units name in turn. A unit gets 4 bytes of each.
    Ldmatrix "ldmatrix" Any(Array, Index) -> Stated, Plane, Exact, [];
    /// As `ldmatrix`, but transposes each matrix.
    LdmatrixTrans "ldmatrix_trans" Any(Array, Index) -> Stated, Plane, Exact, [];
    /// Writes what `ldmatrix` would read.
    Stmatrix "stmatrix" Any(MutArray, Index, Value), Write, Exact, [];
    /// Writes what `ldmatrix_trans` would read.
    StmatrixTrans "stmatrix_trans" Any(MutArray, Index, Value), Write, Exact, [];
    /// Of `(a, b, c)`, each a unit's part of a matrix: `a·b + c` with 16 rows and 8 columns, by the Hopper model.
    Mma "mma" Number(Value, Value, T) -> T, Plane, MatrixModel, [INFERRED];
    /// As `mma`, then the scales of A's and of B's blocks along k: `fma` in f32 by rising k. No GPU has checked it.
    MmaScaled "mma_scaled" Float(Value, Value, T, Value, Value) -> T, Plane, MatrixModel, [INFERRED];
    /// Starts a barrier's first phase, and sets how many arrivals each phase takes.
    BarrierInit "barrier_init" Any(Barriers, Index, U32), Sync, Exact, [];
    /// Adds to the bytes that the current phase waits for.
    BarrierExpect "barrier_expect" Any(Barriers, Index, U32), Sync, Exact, [];
    /// Arrives this many times, and gives the phase's token.
    BarrierArrive "barrier_arrive" Any(Barriers, Index, U32) -> Token, Sync, Exact, [INFERRED];
    /// Waits until the token's phase has ended.
    BarrierWait "barrier_wait" Any(Barriers, Index, Token), Sync, Exact, [];
    /// Waits while the current phase's number has this lowest bit.
    BarrierWaitParity "barrier_wait_parity" Any(Barriers, Index, U32), Sync, Exact, [];
    /// Has the current phase wait for this unit's earlier `copy_async`s. It is no arrival.
    BarrierCommit "barrier_commit" Any(Barriers, Index), Sync, Exact, [];
    /// Of `(barriers, i, to, at, from, at, count)`: starts a copy that the current phase waits for.
    BarrierCopy "barrier_copy" Any(Barriers, Index, MutArray, Index, Array, Index, Index), Write, Exact, [];
    /// As `barrier_copy`, from a buffer to shared memory, but the phase only counts its bytes as come.
    BarrierCopyBulk "barrier_copy_bulk" Any(Barriers, Index, MutArray, Index, Array, Index, Index), Write, Exact, [];
    /// Of `(to, at, from, at, count, given)`: starts a copy of 4, 8 or 16 bytes. Items past those given are zero.
    CopyAsync "copy_async" Any(MutArray, Index, Array, Index, Index, Index), Write, Exact, [];
    /// Of a buffer, its extents, and the strides of all axes but the last: a map by which tiles are copied.
    TensorMap "tensor_map" Number(Buffer, Rest) -> Map, Pure, Exact, [INFERRED];
    /// Of `(barriers, i, to, at, map, coordinates..)`: starts to read a tile. The phase counts its bytes as come.
    TensorLoad "tensor_load" Any(Barriers, Index, MutArray, Index, Map, Rest), Write, Exact, [];
    /// Of `(from, at, map, coordinates..)`: starts to write the part of a tile that lies in the tensor.
    TensorStore "tensor_store" Any(Array, Index, MutMap, Rest), Write, Exact, [];
    /// Makes a group of this unit's `tensor_store`s since its last.
    TensorCommit "tensor_commit" Any(), Sync, Exact, [];
    /// Waits until all but a literal number of this unit's latest groups have read their tiles.
    TensorWaitRead "tensor_wait_read" Any(U32), Sync, Exact, [];
    /// As `tensor_wait_read`, and until they have written their tensors.
    TensorWait "tensor_wait" Any(U32), Sync, Exact, [];

    // Output
    /// Prints scalars by a C format, in order of unit.
    Printf "printf" Any(Rest), Print, Exact, [];
}
