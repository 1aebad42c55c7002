//! The bytes behind CubeCL's handles.

use std::collections::HashMap;
use std::ops::Range;

use cubecl_core::server::BufferBinding;
use cubecl_server::memory_management::{ManagedMemoryBinding, ManagedMemoryId, WeakMemoryBinding};
use refcube_ir::{BitSet, ConstantScalarValue, ElemType, Error, Tensor};

pub struct Allocation {
    handle: WeakMemoryBinding,
    pub bytes: Tensor,
    pub unwritten: Unwritten,
}

/// The runs of an allocation's bytes that nothing has written, in any order.
pub struct Unwritten(Vec<Range<usize>>);

impl Unwritten {
    /// Those in `span`, counted from its start.
    pub fn within(&self, span: &Range<usize>) -> BitSet {
        let mut set = BitSet::new(span.len());
        for run in &self.0 {
            let [start, end] = [run.start, run.end].map(|at| at.clamp(span.start, span.end) - span.start);
            set.insert(start..end);
        }
        set
    }

    /// Makes `set` what [`Self::within`] gives for `span`.
    pub fn replace(&mut self, span: &Range<usize>, set: &BitSet) {
        let outside =
            |run: &Range<usize>| [run.start..run.end.min(span.start), run.start.max(span.end)..run.end];
        let inside = set.runs().into_iter().map(|run| span.start + run.start..span.start + run.end);
        self.0 = self.0.iter().flat_map(outside).chain(inside).filter(|run| !run.is_empty()).collect();
    }
}

#[derive(Default)]
pub struct Allocations {
    live: HashMap<ManagedMemoryId, Allocation>,
    /// The bytes that may be allocated before it is worth looking for dropped handles again.
    credit: usize,
}

/// The bytes of its allocation that `binding` means, as far as they make whole items of `size` bytes.
pub fn span(binding: &BufferBinding, size: usize) -> Result<Range<usize>, Error> {
    let (start, cut) = (binding.offset_start.unwrap_or(0), binding.offset_end.unwrap_or(0));
    match binding.size.checked_sub(cut).filter(|&end| start <= end) {
        Some(end) => Ok(start as usize..end as usize - (end - start) as usize % size),
        None => Err(Error::invalid(format!(
            "a handle's offsets, {start} and {cut}, exceed its {} bytes",
            binding.size
        ))),
    }
}

impl Allocations {
    /// Gives `handle` memory that is unwritten, and so has the bits of an undefined value.
    pub fn allocate(&mut self, handle: &ManagedMemoryBinding, size: usize) -> Result<(), Error> {
        match self.credit.checked_sub(size.max(4096)) {
            Some(credit) => self.credit = credit,
            None => self.release_dropped(),
        }
        let mut bytes = Tensor::zeros(ElemType::U8, &[size])?;
        bytes.bytes_mut().fill(ConstantScalarValue::undefined(ElemType::U8).bits as u8);
        let unwritten = Unwritten(std::iter::once(0..size).collect());
        self.live.insert(handle.id(), Allocation { handle: handle.downgrade(), bytes, unwritten });
        Ok(())
    }

    pub fn release_dropped(&mut self) {
        self.live.retain(|_, allocation| allocation.handle.upgrade().is_some());
        self.credit = 1024 * self.live.len();
    }

    pub fn get(&mut self, binding: &BufferBinding) -> Result<&mut Allocation, Error> {
        let allocation =
            self.live.get_mut(&binding.memory.id()).filter(|it| it.bytes.len() as u64 >= binding.size);
        allocation
            .ok_or_else(|| Error::invalid(format!("a handle has no allocation of {} bytes", binding.size)))
    }

    /// The allocations of `bindings`, each once.
    pub fn of<'a>(
        &mut self,
        bindings: impl Iterator<Item = &'a BufferBinding>,
    ) -> Result<impl Iterator<Item = (ManagedMemoryId, &mut Allocation)>, Error> {
        let ids = bindings.map(|binding| self.get(binding).map(|_| binding.memory.id()));
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        Ok(self
            .live
            .iter_mut()
            .filter(move |(id, _)| ids.contains(id))
            .map(|(id, allocation)| (*id, allocation)))
    }

    pub fn read(&mut self, binding: &BufferBinding) -> Result<&[u8], Error> {
        Ok(&self.get(binding)?.bytes.bytes()[span(binding, 1)?])
    }

    pub fn write(&mut self, binding: &BufferBinding, data: &[u8]) -> Result<(), Error> {
        let (room, allocation) = (span(binding, 1)?, self.get(binding)?);
        if data.len() > room.len() {
            return Err(Error::invalid(format!(
                "{} bytes do not fit in a buffer of {}",
                data.len(),
                room.len()
            )));
        }
        let span = room.start..room.start + data.len();
        allocation.unwritten.replace(&span, &BitSet::default());
        allocation.bytes.bytes_mut()[span].copy_from_slice(data);
        Ok(())
    }
}
