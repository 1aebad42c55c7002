//! Branches and loops. No loop goes round more than four times.

use refcube_ir::{Attribute, Op, Region, Type, Variable};

use super::maker::{Maker, Place};

const DEEPEST: u32 = 3;
const CASES: [&[&[u64]]; 4] = [&[&[0]], &[&[1], &[2]], &[&[3, 0], &[1]], &[&[2], &[0], &[3]]];

impl Maker<'_> {
    fn inner_place(&self, is_uniform: bool) -> Option<Place> {
        let Place { depth, is_together, .. } = self.place;
        (depth < DEEPEST).then_some(Place {
            depth: depth + 1,
            is_together: is_together && is_uniform,
            ..self.place
        })
    }

    /// The types of none, one or two results.
    fn result_types(&mut self) -> [Option<Type>; 2] {
        let count = self.choices.of([1, 0, 1, 2]);
        let first = (count > 0).then(|| self.any_type());
        [
            first,
            first
                .filter(|_| count > 1)
                .map(|same| if self.choices.one_in(2) { same } else { self.any_type() }),
        ]
    }

    fn arm(&mut self, place: Place, types: &[Type], may_leave: bool) -> Option<Region> {
        self.region(place, Vec::new(), |m| {
            let length = m.choices.below(if may_leave { 5 } else { 3 });
            m.statements(length);
            match (m.choices.below(4), place.jump) {
                (roll @ (2 | 3), Some(carried)) if may_leave => {
                    let values = m.values(&carried.into_iter().flatten().collect::<Vec<_>>())?;
                    Some((if roll == 2 { Op::Break } else { Op::Continue }, values))
                }
                (1, _) if may_leave && m.plan.returns => Some((Op::Return, Vec::new())),
                _ => Some((Op::Yield, m.values(types)?)),
            }
        })
    }

    pub fn branch(&mut self) -> Option<()> {
        let condition = self.condition()?;
        let place = self.inner_place(self.is_uniform(&condition))?;
        let types: Vec<Type> = self.result_types().into_iter().flatten().collect();
        let regions = vec![self.arm(place, &types, true)?, self.arm(place, &types, false)?];
        self.control(Op::If, &[condition], &types, regions, Attribute::None)
    }

    /// Runs `then` where `condition` holds. With a default, the `if` gives what `then` does, or else that.
    pub fn guarded(
        &mut self,
        condition: Variable,
        default: Option<Variable>,
        then: impl FnOnce(&mut Self) -> Option<(Op, Vec<Variable>)>,
    ) -> Option<()> {
        let place = Place { is_together: false, ..self.place };
        let regions = vec![
            self.region(place, Vec::new(), then)?,
            self.region(place, Vec::new(), |_| Some((Op::Yield, default.into_iter().collect())))?,
        ];
        self.control(Op::If, &[condition], default.map(|it| it.ty).as_slice(), regions, Attribute::None)
    }

    /// An integer of some planned type, from 0 to 3.
    fn small(&mut self) -> Option<Variable> {
        let ty = Some(self.any_type())
            .filter(|it| *it == it.elem().into() && it.elem().is_int())
            .unwrap_or(Type::U32);
        let value = if ty == Type::U32 { self.word() } else { self.value(ty) }?;
        self.op(Op::And, &[value, Self::number(ty, 3)])
    }

    pub fn switch(&mut self) -> Option<()> {
        let mut subject = self.small()?;
        let is_negative = subject.ty.elem().is_signed_int() && self.choices.one_in(2);
        if is_negative {
            subject = self.op(Op::Not, &[subject])?;
        }
        let place = self.inner_place(self.is_uniform(&subject))?;
        let cases = self.choices.of(CASES);
        let bits = |&value: &u64| if is_negative { !value & subject.ty.elem().mask() } else { value };
        let cases: Vec<Vec<u64>> = cases.iter().map(|case| case.iter().map(bits).collect()).collect();
        let types: Vec<Type> = self.result_types()[0].into_iter().collect();
        let regions = (0..=cases.len()).map(|at| self.arm(place, &types, at == 0)).collect::<Option<_>>()?;
        self.control(Op::Switch, &[subject], &types, regions, Attribute::Cases(cases))
    }

    pub fn repeat(&mut self) -> Option<()> {
        let carried = self.result_types();
        let types: Vec<Type> = carried.into_iter().flatten().collect();
        let (firsts, arguments): (_, Vec<_>) =
            (self.values(&types)?, types.iter().map(|&ty| self.temporary(ty)).collect());
        let rounds =
            if self.choices.one_in(3) { self.choices.of([2u32, 3, 1, 0]).into() } else { self.small()? };
        // A loop that the whole cube runs has no way out but its end, so that it may hold barriers.
        let is_uniform = self.is_uniform(&rounds) && !self.choices.one_in(3);
        let place = self.inner_place(is_uniform).filter(|it| !self.place.is_in_loop || it.depth < DEEPEST)?;
        let place = Place { is_in_loop: true, jump: (!place.is_together).then_some(carried), ..place };
        let round = |m: &mut Self, arguments: &[Variable]| {
            m.pool.extend(arguments);
            let length = 2 + m.choices.below(5);
            m.statements(length);
            Some((Op::Yield, m.values(&types)?))
        };

        let op = self.choices.of([Op::For, Op::For, Op::While, Op::Loop]);
        if op == Op::For {
            let bounds = self.bounds(rounds)?;
            let arguments = [vec![self.temporary(rounds.ty)], arguments].concat();
            let body = self.region(place, arguments.clone(), |m| round(m, &arguments))?;
            let segments = Attribute::Segments([2, bounds.len() as u32 - 2, types.len() as u32]);
            return self.control(op, &[bounds, firsts].concat(), &types, vec![body], segments);
        }
        let (left, [zero, one]) = (self.variable(rounds)?, [0, 1].map(|it| Self::number(rounds.ty, it)));
        let mut regions = Vec::new();
        if op == Op::While {
            regions.push(self.region(Place { jump: None, ..place }, arguments.clone(), |m| {
                Some((Op::Yield, [&[m.op(Op::Gt, &[left, zero])?], &*arguments].concat()))
            })?);
        }
        let own = if op == Op::While { Vec::new() } else { arguments.clone() };
        regions.push(self.region(place, own, |m| {
            if op == Op::Loop {
                let is_done = m.op(Op::Eq, &[left, zero])?;
                m.guarded(is_done, None, |_| Some((Op::Break, arguments.clone())))?;
            }
            m.push(Op::Sub, &[left, one], &[left])?;
            arguments
                .iter()
                .for_each(|it| m.facts_of(it).into_iter().for_each(|facts| facts.is_read = false));
            round(m, &arguments)
        })?);
        self.control(op, &firsts, &types, regions, Attribute::None)
    }

    /// Start, end and perhaps a step, for about `rounds` rounds.
    fn bounds(&mut self, rounds: Variable) -> Option<Vec<Variable>> {
        let number = |value: i128| Self::number(rounds.ty, value);
        let most = *rounds.ty.elem().int_range().end();
        Some(match self.choices.below(8) {
            1 => vec![number(if rounds.ty.elem().is_signed_int() { -1 } else { 1 }), rounds],
            2 => vec![number(0), rounds, number(2)],
            // The counter must not wrap.
            3 => vec![self.op(Op::Sub, &[number(most), rounds])?, number(most), number(2)],
            // The end is read once, whatever the body assigns to it.
            4 => {
                let end = self.variable(rounds)?;
                self.pool.push(end);
                vec![number(0), end]
            }
            _ => vec![number(0), rounds],
        })
    }
}
