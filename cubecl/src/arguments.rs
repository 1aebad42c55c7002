//! From the arguments of CubeCL's launch to those of refcube's.

use std::ops::Range;

use cubecl_core::server::{BufferBinding, KernelArguments, KernelResource, TensorMapMeta};
use cubecl_ir::metadata::Info;
use refcube_ir::{Argument, BitSet, Buffer, Bytes, ConstantScalarValue, Error, Kernel, Variable};

use crate::allocations::{Allocations, span};
use crate::translate::{Origin, Parameter};
use crate::widened::Widened;

/// By position among the launch's resources.
pub fn tensor_maps(arguments: &KernelArguments) -> Vec<Option<&TensorMapMeta>> {
    let maps = arguments.resources.iter().map(|resource| match resource {
        KernelResource::TensorMap(binding) => Some(&binding.map),
        KernelResource::Buffer(_) => None,
    });
    maps.collect()
}

/// The block of scalars, lengths, shapes and strides that comes with a launch.
struct Block<'a> {
    bytes: Vec<u8>,
    layout: &'a Info,
    /// The size of an index.
    word: usize,
}

impl Block<'_> {
    fn get(&self, range: Range<usize>) -> Result<&[u8], Error> {
        self.bytes
            .get(range)
            .ok_or_else(|| Error::invalid("the launch lacks scalars or metadata that its kernel has"))
    }

    /// Where the `nth` list of axes starts. All shapes come first, and then all strides.
    fn start(&self, nth: usize) -> Result<usize, Error> {
        let table = self.layout.sized_meta.map_or(0, |field| field.offset);
        let at = table + self.layout.shape_offset_index(nth) * self.word;
        let words =
            self.get(at..at + self.word)?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        Ok(self.layout.dynamic_meta_offset + words * self.word)
    }

    fn axes(&self, tensor: usize, are_strides: bool) -> Result<&[u8], Error> {
        let size = self.start(tensor + 1)?.saturating_sub(self.start(tensor)?);
        let start = self.start(tensor + if are_strides { self.layout.num_extended_meta() } else { 0 })?;
        self.get(start..start + size)
    }
}

fn overlap(a: &BufferBinding, b: &BufferBinding) -> bool {
    let spans = span(a, 1).ok().zip(span(b, 1).ok());
    a.memory.id() == b.memory.id() && spans.is_some_and(|(a, b)| a.start < b.end && b.start < a.end)
}

/// A buffer parameter, and the whole items of its allocation that it sees.
struct Use<'a> {
    name: &'a str,
    variable: Variable,
    binding: &'a BufferBinding,
    span: Range<usize>,
}

/// Bytes that overlapping parameters share, lent through the first of them.
struct Loan<'a> {
    uses: Vec<Use<'a>>,
    unwritten: Option<BitSet>,
}

fn loans(mut uses: Vec<Use<'_>>) -> Result<Vec<Loan<'_>>, Error> {
    uses.sort_by_key(|it| (it.binding.memory.id().value, it.span.start, std::cmp::Reverse(it.span.end)));
    let mut loans: Vec<Loan> = Vec::new();
    for next in uses {
        let overlaps = |loan: &&mut Loan| {
            loan.uses[0].binding.memory.id() == next.binding.memory.id()
                && next.span.start < loan.uses[0].span.end
        };
        let Some(Loan { uses, .. }) = loans.last_mut().filter(overlaps) else {
            loans.push(Loan { uses: vec![next], unwritten: None });
            continue;
        };
        let (owner, size) = (&uses[0], uses[0].variable.ty.storage().size());
        let fits =
            [next.span.start, next.span.end].iter().all(|at| (at - owner.span.start).is_multiple_of(size));
        if next.span.end > owner.span.end || !fits {
            return Err(Error::unsupported(format!(
                "`{}` and `{}` overlap, and neither is a run of the other's elements",
                owner.name, next.name
            )));
        }
        uses.push(next);
    }
    Ok(loans)
}

/// What a translated kernel takes.
pub struct Signature<'a> {
    pub kernel: &'a Kernel,
    pub parameters: &'a [Parameter],
    pub layout: &'a Info,
}

impl Signature<'_> {
    /// Lends `run` an argument for each parameter. Unless `tracks` is false, buffers say what is unwritten.
    pub fn lend<T>(
        &self,
        given: &KernelArguments,
        allocations: &mut Allocations,
        tracks: bool,
        run: impl FnOnce(Vec<(&str, Argument<'_>)>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let bytes = given.info.data.iter().flat_map(|word| word.to_le_bytes()).collect();
        let block = Block { bytes, layout: self.layout, word: self.kernel.index_type.size() };
        let (bindings, maps): (Vec<_>, _) = (given.buffers().collect(), tensor_maps(given));
        let (mut arguments, mut uses, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        let mut widened = Vec::new();
        for ((name, variable), parameter) in self.kernel.params().zip(self.parameters) {
            let elem = variable.ty.storage().carrier();
            match parameter.origin {
                Origin::Scalar(at) => {
                    let value = ConstantScalarValue::from_bytes(elem, block.get(at..at + elem.size())?);
                    arguments.push((name, Argument::Scalar(value)));
                }
                Origin::Shape(tensor) => tables.push((name, elem, block.axes(tensor, false)?.to_vec())),
                Origin::Strides(tensor) => tables.push((name, elem, block.axes(tensor, true)?.to_vec())),
                Origin::MapAxis(at, nth) => {
                    let mut axes = maps[at]
                        .iter()
                        .flat_map(|map| map.metadata.shape.iter().chain(map.metadata.strides.iter()));
                    let number =
                        axes.nth(nth).ok_or_else(|| Error::invalid("a tensor map lacks a stride"))?;
                    arguments.push((name, Argument::Scalar((*number as u64).into())));
                }
                Origin::Buffer(at) => {
                    let span = span(bindings[at], variable.ty.size())?;
                    uses.push(Use { name, variable, binding: bindings[at], span });
                }
                Origin::Widened(at, size) => {
                    if bindings.iter().filter(|other| overlap(other, bindings[at])).count() > 1 {
                        return Err(Error::unsupported(format!(
                            "`{name}` holds narrow atomics, and overlaps another argument"
                        )));
                    }
                    widened.push((name, elem, Widened::new(bindings[at], size, allocations)?));
                }
            }
        }
        for (name, elem, bytes) in &tables {
            arguments.push((name, Argument::Buffer(Buffer::new(*elem, Bytes::ReadOnly(bytes)))));
        }

        for (name, elem, words) in &mut widened {
            arguments.push((name, Argument::Buffer(words.buffer(*elem))));
        }

        let mut loans = loans(uses)?;
        let mut lenders: Vec<_> = allocations.of(loans.iter().map(|loan| loan.uses[0].binding))?.collect();
        lenders.sort_by_key(|(id, _)| id.value);
        let by_allocation =
            |a: &Loan, b: &Loan| a.uses[0].binding.memory.id() == b.uses[0].binding.memory.id();
        for (loans, (_, allocation)) in loans.chunk_by_mut(by_allocation).zip(&mut lenders) {
            let (mut rest, mut passed) = (allocation.bytes.bytes_mut(), 0);
            for Loan { uses, unwritten } in loans {
                let Use { name: of, variable, ref span, .. } = uses[0];
                let own;
                (own, rest) = rest[span.start - passed..].split_at_mut(span.len());
                passed = span.end;
                *unwritten = tracks.then(|| allocation.unwritten.within(span));
                let elem = variable.ty.storage().carrier();
                let buffer =
                    Buffer { unwritten: unwritten.as_mut(), ..Buffer::new(elem, Bytes::Writable(own)) };
                arguments.push((of, Argument::Buffer(buffer)));
                for other in &uses[1..] {
                    let [start, end] =
                        [other.span.start, other.span.end].map(|at| (at - span.start) / elem.size());
                    arguments.push((other.name, Argument::Alias { of, elements: Some(start..end) }));
                }
            }
        }
        let result = run(arguments);
        for (loans, (_, allocation)) in loans.chunk_by(by_allocation).zip(lenders) {
            for Loan { uses, unwritten } in loans {
                unwritten.iter().for_each(|set| allocation.unwritten.replace(&uses[0].span, set));
            }
        }
        widened.into_iter().try_for_each(|(.., words)| words.write_back(allocations))?;
        result
    }
}
