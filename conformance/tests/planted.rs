//! The fuzzer finds bugs. Each test plants one fault, after a kind that public bug reports show, and runs a
//! campaign with the default settings.

mod sabotage;

use refcube_conformance::campaign::{Campaign, Limits, Setup};
use refcube_conformance::{Program, Verdict, judge_case};
use refcube_interp::Interpreter;
use refcube_ir::ElemType::{self, *};
use refcube_ir::Op::{self, *};
use refcube_ir::{Attribute, Backend, Builtin, Instruction, Type, Variable, VariableKind};
use sabotage::{Fault, Saboteur};

fn assert_found_and_shrunk(fault: Fault) {
    let (backend, folder) = (Saboteur::new(fault), tempfile::tempdir().unwrap());
    let limits =
        Limits { count: Some(10_000), stops_at_first: true, threads: 1.try_into().ok(), ..Limits::default() };
    let tally = Campaign::open(&backend, &Setup::new("planted"), folder.path())
        .unwrap()
        .run(&limits, |_| {})
        .unwrap();
    let (name, group) = tally.groups.first_key_value().expect("the fault was not found");
    let text = std::fs::read_to_string(group.examples[0].path_in(folder.path())).unwrap();
    let program = Program::parse(&text).unwrap();
    println!("{name}: program {}, {} ops", tally.programs, program.ops());
    assert!(program.ops() <= 12, "{text}");
    let verdict = |backend: &dyn Backend| {
        judge_case(
            backend,
            Default::default(),
            program.kernel(),
            program.case(),
            program.values().unwrap(),
            None,
        )
        .unwrap()
    };
    assert_eq!(verdict(&Interpreter::default()), Verdict::Passed, "{text}");
    std::assert_matches!(verdict(&backend), Verdict::Failed(_), "{text}");
}

macro_rules! planted {
    ($(fn $name:ident($site:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            assert_found_and_shrunk(|$site| $body);
        }
    )*};
}

fn any(_: Type) -> bool {
    true
}

fn of(elem: ElemType) -> impl Fn(Type) -> bool {
    move |ty| ty == Type::vector(elem, ty.width())
}

fn signed(ty: Type) -> bool {
    ty.elem().is_signed_int()
}

fn float(ty: Type) -> bool {
    ty.elem().is_float()
}

fn when(holds: bool) -> Option<()> {
    holds.then_some(())
}

fn is_shared(array: Variable) -> bool {
    matches!(array.kind, VariableKind::SharedMemory { .. })
}

// Bounds and guards.
planted! {
    fn a_guarded_load_misses_the_last_item(s) {
        let [array] = s.is(LoadOr, any)?;
        let length = s.op(Len, &[array]);
        let (one, start) = (s.number(1.0, length), s.number(0.0, length));
        let end = s.op(Sub, &[length, one]);
        let shorter = s.op(Slice, &[array, start, end]);
        s.set(0, shorter)
    }

    fn a_guarded_store_clamps_its_index(s) {
        let [array, index] = s.is(StoreIfInBounds, any)?;
        let length = s.op(Len, &[array]);
        let (length, one) = (s.cast(length, index.ty.elem()), s.number(1.0, index));
        let last = s.op(Sub, &[length, one]);
        let clamped = s.op(Min, &[index, last]);
        s.set(1, clamped)
    }

    fn a_guarded_load_ignores_the_end_of_its_slice(s) {
        let [window] = s.is(LoadOr, any)?;
        let [array, start] = s.made_by(Slice, window)?;
        let longer = s.op(Slice, &[array, start, u32::MAX.into()]);
        s.set(0, longer)
    }

    fn a_guard_compares_its_index_as_signed(s) {
        let [_, index] = s.is(LoadOr, any).filter(|[_, index]| index.ty == Type::U32)?;
        let is_negative = s.op(Ge, &[index, (1u32 << 31).into()]);
        let wrapped = s.op(Select, &[is_negative, 0u32.into(), index]);
        s.set(1, wrapped)
    }

    fn a_slice_of_a_slice_forgets_the_outer_start(s) {
        let [window] = s.is(Slice, any)?;
        let [array] = s.made_by(Slice, window)?;
        s.set(0, array)
    }

    fn a_view_keeps_the_length_of_its_array(s) {
        let [window] = s.is(Len, any)?;
        let [array] = s.made_by(View, window)?;
        s.set(0, array)
    }
}

// Control flow that carries values.
planted! {
    fn literal_arms_of_an_if_are_swapped(s) {
        s.is::<1>(If, any)?;
        let is_literal = |last: &Instruction| last.op == Yield && last.operands.first().is_some_and(|it| it.constant().is_some());
        when(s.it.regions.iter().all(|arm| arm.body.len() == 1 && is_literal(&arm.body[0]))).map(|()| s.it.regions.swap(0, 1))
    }

    fn a_constant_condition_gives_the_other_arms_value(s) {
        let [condition] = s.is(If, any).filter(|_| !s.it.results.is_empty())?;
        condition.constant().filter(|it| it.bits == 1).map(|_| s.it.regions.swap(0, 1))
    }

    fn a_loop_of_no_rounds_runs_once(s) {
        let [start, end] = s.is(For, any).filter(|_| !s.it.results.is_empty())?;
        let one = s.number(1.0, start);
        let least = s.op(SaturatingAdd, &[start, one]);
        let later = s.op(Max, &[end, least]);
        s.set(1, later)
    }

    fn a_step_that_overshoots_loses_the_last_round(s) {
        let [_, end] = s.is(For, any).filter(|_| matches!(s.it.attribute, Attribute::Segments([_, 1, _])))?;
        let one = s.number(1.0, end);
        let earlier = s.op(SaturatingSub, &[end, one]);
        s.set(1, earlier)
    }

    fn a_negative_start_is_compared_as_unsigned(s) {
        let [start, end] = s.is(For, signed)?;
        when(start.constant()?.as_int() < 0).and_then(|()| s.set(0, end))
    }

    fn continue_in_a_switch_leaves_the_loop(s) {
        s.is::<0>(Continue, any)?;
        when(s.around.last()?.0 == Switch).map(|()| s.it.op = Break)
    }

    fn break_gives_the_values_that_the_round_began_with(s) {
        s.is::<1>(Break, any)?;
        let (_, arguments) = s.around.iter().rfind(|(op, _)| op.is_loop())?;
        s.it.operands = arguments[arguments.len() - s.it.operands.len()..].into();
        Some(())
    }

    fn carried_values_are_assigned_one_after_the_other(s) {
        let [first, second] = s.is(Yield, any)?;
        let (For, [_, old, _]) = s.around.last().map(|(op, arguments)| (*op, &**arguments))? else { return None };
        when(second == *old).and_then(|()| s.set(1, first))
    }

    fn a_case_of_several_values_keeps_only_the_first(s) {
        let Attribute::Cases(cases) = &mut s.it.attribute else { return None };
        cases.iter_mut().for_each(|case| case.truncate(1));
        Some(())
    }

    fn negative_cases_of_a_narrow_switch_never_match(s) {
        let [subject] = s.is(Switch, |ty| signed(ty) && ty.size() < 4)?;
        let most = s.number(f64::MAX, subject);
        let extended = s.op(And, &[subject, most]);
        s.set(0, extended)
    }

    fn return_in_a_loop_only_leaves_the_loop(s) {
        s.is::<0>(Return, any)?;
        let (op, arguments) = s.around.iter().rfind(|(op, _)| op.is_loop())?.clone();
        s.turn_into(Break, &arguments[usize::from(op == For)..])
    }
}

// Special floats.
planted! {
    fn min_propagates_nan(s) {
        s.is(Min, of(F32)).and_then(|operands: [_; 2]| s.turn_into(MinNan, &operands))
    }

    fn clamp_drops_nan(s) {
        s.is(ClampNan, any).and_then(|operands: [_; 3]| s.turn_into(Clamp, &operands))
    }

    fn a_product_with_literal_zero_is_folded(s) {
        let operands: [_; 2] = s.is(Mul, float)?;
        let zero = operands.into_iter().find(|it| it.constant().is_some_and(|it| it.as_f64() == 0.0))?;
        s.turn_into(Copy, &[zero])
    }

    fn negation_subtracts_from_zero(s) {
        let [x] = s.is(Neg, of(F32))?;
        let zero = s.number(0.0, x);
        s.turn_into(Sub, &[zero, x])
    }

    fn less_is_the_opposite_of_at_least(s) {
        let operands: [_; 2] = s.is(Lt, of(F64))?;
        let is_at_least = s.op(Ge, &operands);
        s.turn_into(Not, &[is_at_least])
    }

    fn a_product_and_a_sum_are_contracted(s) {
        let [product, c] = s.is(Add, of(F32))?;
        let [a, b] = s.made_by(Mul, product)?;
        s.turn_into(Fma, &[a, b, c])
    }

    fn subnormal_literals_are_flushed(s) {
        s.literals(|it| (it.elem == F32 && f32::from_bits(it.bits as u32).is_subnormal()).then_some(0.0))
    }

    fn the_literal_minus_infinity_is_the_lowest_float(s) {
        s.literals(|it| (it.elem == F32 && it.as_f64() == f64::NEG_INFINITY).then_some(f32::MIN.into()))
    }

    fn tanh_overflows_for_large_operands(s) {
        let [x] = s.is(Tanh, of(F32))?;
        let (edge, nan, right) = (s.number(44.5, x), s.number(f64::NAN, x), s.op(Tanh, &[x]));
        let overflows = s.op(Gt, &[x, edge]);
        s.turn_into(Select, &[overflows, nan, right])
    }

    fn round_sends_ties_to_even(s) {
        s.is(Round, of(F32)).and_then(|operands: [_; 1]| s.turn_into(RoundTiesEven, &operands))
    }
}

// One op at one type, width and kind of operand.
planted! {
    fn vectors_of_bytes_saturate(s) {
        s.is(Add, |ty| of(U8)(ty) && ty.width() > 1).and_then(|operands: [_; 2]| s.turn_into(SaturatingAdd, &operands))
    }

    fn i16_shifts_in_zeros_by_a_literal(s) {
        let [x, amount] = s.is(Shr, of(I16)).filter(|[_, amount]| amount.constant().is_some())?;
        let unsigned = s.cast(x, U16);
        let shifted = s.op(Shr, &[unsigned, amount]);
        s.turn_into(Cast, &[shifted])
    }

    fn max_skips_the_last_of_three_elements(s) {
        let [a, b] = s.is(Max, |ty| ty.width() == 3)?;
        let (right, last) = (s.op(Max, &[a, b]), s.op(Extract, &[a, 2u32.into()]));
        s.turn_into(Insert, &[right, 2u32.into(), last])
    }

    fn a_u64_literal_factor_loses_its_high_half(s) {
        let [_, factor] = s.is(Mul, of(U64))?;
        s.set(1, (factor.constant()?.bits & 0xffff_ffff).into())
    }

    fn select_reads_one_element_of_its_condition(s) {
        let [condition] = s.is(Select, |ty| ty.width() > 1)?;
        let first = s.op(Extract, &[condition, 0u32.into()]);
        s.set(0, first)
    }
}

// Synchronisation, over rounds and cubes.
planted! {
    fn a_uniform_load_runs_before_the_store_that_it_waits_for(s) {
        let operands: [_; 2] = s.is(UniformLoad, any)?;
        let store = s.before.iter().rposition(|it| it.op == If)?;
        let early = s.op(Load, &operands);
        let load = s.before.pop().filter(|_| operands[1].constant().is_some())?;
        let declared = s.before.iter().rposition(|it| it.results.contains(&operands[0])).map_or(0, |at| at + 1);
        s.before.insert(store.max(declared), load);
        s.turn_into(Copy, &[early])
    }

    fn in_a_loop_a_store_is_forwarded_across_a_barrier(s) {
        let [tile] = s.is(Load, any).filter(|[tile]| is_shared(*tile) && s.is_inside(Op::is_loop))?;
        let stored = s.before.iter().rfind(|it| it.op == Store && it.operands[0] == tile)?.operands[2];
        s.turn_into(Copy, &[stored])
    }

    fn a_second_store_to_a_tile_is_taken_for_dead(s) {
        let [tile, _, _] = s.is(Store, any).filter(|[tile, _, _]| is_shared(*tile))?;
        let first = s.before.iter().find(|it| it.op == Store && it.operands[0] == tile)?.operands[2];
        s.set(2, first)
    }

    fn the_cube_position_counts_only_along_x(s) {
        let (linear, x) = (s.builtin(Builtin::CubePos), s.builtin(Builtin::CubePosX));
        s.set(s.it.operands.iter().position(|it| *it == linear)?, x)
    }

    fn arguments_are_taken_not_to_alias(s) {
        let [buffer, index] = s.is(Load, any).filter(|[_, index]| !matches!(index.kind, VariableKind::LocalMut { .. }))?;
        let last = s.before.iter().rfind(|it| it.operands.first() == Some(&buffer))?;
        let earlier = *last.results.first().filter(|it| last.op == Load && last.operands[1] == index && it.is_single_assignment())?;
        when(matches!(buffer.kind, VariableKind::GlobalOutputArray(_))).and_then(|()| s.turn_into(Copy, &[earlier]))
    }
}

// Integer edges.
planted! {
    fn signed_division_by_a_power_of_two_is_a_shift(s) {
        let operands @ [_, divisor] = s.is(Div, signed)?;
        when(divisor.constant()?.bits.is_power_of_two()).and_then(|()| s.turn_into(DivFloor, &operands))
    }

    fn zero_has_one_leading_zero_too_few(s) {
        let [x] = s.is(LeadingZeros, |ty| ty.elem().size() == 8)?;
        let one = s.number(1.0, x);
        let odd = s.op(Or, &[x, one]);
        s.set(0, odd)
    }

    fn the_magnitude_of_the_least_integer_saturates(s) {
        let [x] = s.is(Abs, of(I32))?;
        let least = s.number(-f64::from(i32::MAX), x);
        let raised = s.op(Max, &[x, least]);
        s.set(0, raised)
    }

    fn i32_widens_to_u64_with_zeros(s) {
        let [x] = s.is(Cast, of(I32)).filter(|_| s.it.results[0].ty.elem() == U64)?;
        let unsigned = s.cast(x, U32);
        s.set(0, unsigned)
    }
}

// Unwritten data.
planted! {
    fn a_vector_that_is_filled_in_turn_keeps_its_last_element_only(s) {
        let [vector, _, element] = s.is(Insert, any)?;
        when(s.it.results[0] == vector).and_then(|()| s.turn_into(Splat, &[element]))
    }

    fn a_conditional_store_writes_zero_elsewhere(s) {
        s.is::<1>(If, any)?;
        let store = s.it.regions[0].body.iter().find(|it| it.op == Store && it.operands[0].is_buffer())?.clone();
        when(store.operands[1] == s.builtin(Builtin::AbsolutePos) && store.operands[2].ty == F32.into())?;
        s.it.regions[1].body.insert(0, Instruction { operands: vec![store.operands[0], store.operands[1], 0f32.into()], ..store });
        Some(())
    }
}

// Planes.
planted! {
    fn the_plane_size_is_taken_for_32(s) {
        let size = s.builtin(Builtin::PlaneDim);
        s.set(s.it.operands.iter().position(|it| *it == size)?, 32u32.into())
    }

    fn the_first_unit_is_elected_even_if_inactive(s) {
        s.is::<0>(PlaneElect, any)?;
        s.turn_into(Eq, &[s.builtin(Builtin::UnitPosPlane), 0u32.into()])
    }

    fn a_shuffle_of_64_bits_moves_32(s) {
        let [x] = s.is(PlaneShuffle, |ty| of(U64)(ty) || of(I64)(ty))?;
        let low = s.cast(x, U32);
        let low = s.cast(low, x.ty.elem());
        s.set(0, low)
    }

    fn a_plane_sum_rounds_only_once(s) {
        let [x] = s.is(PlaneSum, of(F32))?;
        let wide = s.cast(x, F64);
        let sum = s.op(PlaneSum, &[wide]);
        s.turn_into(Cast, &[sum])
    }
}

// Narrow floats.
planted! {
    fn a_cast_to_e4m3_saturates(s) {
        let operands: [_; 1] = s.is(Cast, float).filter(|_| s.it.results[0].ty.elem() == E4M3)?;
        s.turn_into(CastSat, &operands)
    }

    fn a_cast_to_bf16_truncates(s) {
        let [x] = s.is(Cast, |ty| ty == F32.into()).filter(|_| s.it.results[0].ty.elem() == BF16)?;
        let bits = s.op(Reinterpret, &[x]);
        let high = s.op(And, &[bits, 0xffff_0000u32.into()]);
        let cut = s.op_as(Reinterpret, x.ty, &[high]);
        s.set(0, cut)
    }

    fn f16_keeps_more_precision_between_ops(s) {
        let [product, c] = s.is(Sub, of(F16))?;
        let [a, b] = s.made_by(Mul, product)?;
        let negated = s.op(Neg, &[c]);
        s.turn_into(Fma, &[a, b, negated])
    }

    fn packed_elements_fill_from_the_high_bits(s) {
        let [packed] = s.is(Unpack, |ty| ty.storage().packing_factor() == 2 && ty.width() == 1)?;
        let pair = s.op(Unpack, &[packed]);
        let swapped = [1u32, 0].map(|at| s.op(Extract, &[pair, at.into()]));
        s.turn_into(Vector, &swapped)
    }
}

// Matrix offsets.
planted! {
    fn a_fragment_from_shared_memory_ignores_its_offset(s) {
        let [_, array] = s.is(MatrixLoad, any)?;
        when(is_shared(array)).and_then(|()| s.set(2, 0u32.into()))
    }

    fn a_load_keeps_the_fragments_own_layout(s) {
        s.is::<0>(MatrixLoad, any).map(|_| s.it.attribute = Attribute::None)
    }

    fn a_map_swaps_row_and_column(s) {
        s.is::<0>(MatrixMap, any).map(|_| s.it.regions[0].arguments.swap(0, 1))
    }
}

// Atomics.
planted! {
    fn a_shared_atomic_sum_is_a_load_and_a_store(s) {
        let [tile, index, value] = s.is(AtomicAdd, any).filter(|[tile, _, _]| is_shared(*tile))?;
        let old = s.op(AtomicLoad, &[tile, index]);
        let sum = s.op(Add, &[old, value]);
        s.turn_into(AtomicExchange, &[tile, index, sum])
    }

    fn atomic_sub_gives_the_new_value(s) {
        let operands @ [_, _, value] = s.is(AtomicSub, any)?;
        let old = s.op(AtomicSub, &operands);
        s.turn_into(Sub, &[old, value])
    }

    fn a_failed_exchange_gives_what_was_expected(s) {
        let operands @ [_, _, expected, _] = s.is(AtomicCompareExchange, any)?;
        s.op(AtomicCompareExchange, &operands);
        s.turn_into(Copy, &[expected])
    }
}
