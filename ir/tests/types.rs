//! The IR's small types.

use refcube_ir::ElemType::*;
use refcube_ir::{
    Builtin, ConstantScalarValue, DeviceNativeOperationId, OwnedNativeOperationId, StorageType, Tensor, Type,
    TypeHash, Variable,
};

#[test]
fn storage_types_know_their_sizes() {
    let (nibbles, atomic) = (StorageType::Packed(E2M1, 4), StorageType::Atomic(I64));
    assert_eq!(
        (nibbles.size(), nibbles.size_bits(), nibbles.packing_factor(), nibbles.elem_type()),
        (2, 16, 4, E2M1)
    );
    assert!(nibbles.is_float() && !nibbles.is_atomic() && !StorageType::from(Bool).is_int());
    assert!(atomic.is_atomic() && atomic.is_int() && atomic.is_signed_int() && !atomic.is_unsigned_int());
    assert_eq!(
        format!("{atomic} {}", Type::from(nibbles).with_width(2)),
        "atomic<i64> vec<packed<e2m1, 4>, 2>"
    );
}

#[test]
fn from_constant_retypes_only_constants() {
    let builtin = Builtin::UnitPos.variable(U32);
    assert_eq!(StorageType::from(F32).from_constant(3u8.into()), Variable::from(3f32));
    assert_eq!(StorageType::from(I8).from_constant((-2.9f64).into()), Variable::from(-2i8));
    assert_eq!(StorageType::from(F32).from_constant(builtin), builtin);
}

/// Postcard stores a variant by its position, so a change here needs a new format version.
#[test]
fn the_type_hash_is_that_of_the_definition() {
    let names =
        "Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 Flex32 TF32 F32 F64 E4M3 E5M2 UE8M0 E2M3 E3M2 E2M1 ";
    let elem = format!("ElemType{{{}}}", names.replace(' ', ":"));
    let definition = format!("StorageType{{Scalar:{elem}Packed:{elem}u32;Atomic:{elem}}}");
    let fnv = definition
        .bytes()
        .fold(0xcbf29ce484222325u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100000001b3));
    assert_eq!(StorageType::type_hash(), fnv);
}

#[test]
fn decimal_literals_round_once() {
    // The tie between 1 and the next f16 is 1.00048828125, and f64 cannot tell these three apart.
    let bits = |text| ConstantScalarValue::parse(F16, text).unwrap().bits;
    assert_eq!(
        ["1.00048828124999999999", "1.00048828125", "1.00048828125000000001"].map(bits),
        [0x3c00, 0x3c00, 0x3c01]
    );
    let mut state = 1u32;
    for _ in 0..20_000 {
        state = state.wrapping_mul(1664525).wrapping_add(1013904223);
        let low = f32::from_bits(state % 0x7f7f_ffff);
        let text = format!("{:.17e}", f64::from(low).midpoint(low.next_up().into()));
        assert_eq!(ConstantScalarValue::parse(F32, &text), Ok(text.parse::<f32>().unwrap().into()), "{text}");
    }
}

#[test]
fn native_operation_ids_are_validated() {
    const UPLOAD: DeviceNativeOperationId = DeviceNativeOperationId::new("host.upload").unwrap();
    let longest: &str = "a".repeat(DeviceNativeOperationId::MAX_BYTES + 1).leak();
    assert!(
        ["..", "A-z_0:9/", &longest[1..]].iter().all(|name| DeviceNativeOperationId::new(name).is_some())
    );
    assert!(["", "a b", "é", longest].iter().all(|name| DeviceNativeOperationId::new(name).is_none()));
    let json = serde_json::to_string(&UPLOAD).unwrap();
    assert_eq!(serde_json::from_str::<OwnedNativeOperationId>(&json).unwrap().as_str(), UPLOAD.as_str());
    assert!(serde_json::from_str::<OwnedNativeOperationId>("\"a b\"").is_err());
}

#[test]
fn a_tensor_is_little_endian_at_each_size() {
    let bytes = [1, 2, 3, 4, 5, 6, 7, 8];
    for (elem, last) in [(U8, 8), (I16, 0x0807), (F32, 0x0807_0605), (U64, 0x0807_0605_0403_0201)] {
        let length = 8 / elem.size();
        let tensor = Tensor::from_bytes(elem, &[length], &bytes).unwrap();
        assert_eq!((tensor.get(length - 1).map(|it| it.bits), tensor.get(length)), (Some(last), None));
        assert!(bytes.ends_with(Tensor::from_fn(elem, &[1], |_| last).unwrap().bytes()));
        assert!(Tensor::from_bytes(elem, &[length, 2], &bytes).is_err());
    }
}
