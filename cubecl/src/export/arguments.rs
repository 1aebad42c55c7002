//! How a launch's arguments become CubeCL's.

use std::collections::HashSet;
use std::ops::Range;

use refcube_ir::{Argument, Binding, Error, Kernel, Launch, Op, Type};

/// What a parameter becomes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Nothing: devices have few bindings.
    Unused,
    Scalar,
    /// All of a resource, or a part.
    Items {
        resource: usize,
        part: Option<Range<usize>>,
        rank: usize,
    },
}

/// A buffer on the device. Parameters that alias share one, as CubeCL requires.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    /// Its position in the launch.
    pub argument: usize,
    pub item: Type,
    /// Each axis's extent and stride, if the kernel reads them.
    pub axes: Option<Vec<(u64, u64)>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plan {
    /// By parameter.
    pub sources: Vec<Source>,
    pub resources: Vec<Resource>,
}

impl Plan {
    pub fn new(kernel: &Kernel, bindings: &[Binding], launch: &Launch<'_>) -> Result<Self, Error> {
        let (mut used, mut measured, mut plan) = (HashSet::new(), HashSet::new(), Self::default());
        kernel.body.walk(&mut |it| {
            used.extend(it.operands.iter().copied());
            measured.extend(it.operands.first().filter(|_| matches!(it.op, Op::Shape | Op::Stride)).copied());
        });
        for ((name, param), binding) in kernel.params().zip(bindings) {
            let (true, Binding::Memory { argument, bytes, axes }) = (used.contains(&param), binding) else {
                plan.sources.push(if used.contains(&param) { Source::Scalar } else { Source::Unused });
                continue;
            };
            let known = plan.resources.iter().position(|it| it.argument == *argument);
            let resource = known.unwrap_or(plan.resources.len());
            plan.resources.extend(known.is_none().then_some(Resource {
                argument: *argument,
                item: param.ty,
                axes: None,
            }));
            let Resource { item, axes: own_axes, .. } = &mut plan.resources[resource];
            let is_other_tensor =
                measured.contains(&param) && own_axes.get_or_insert_with(|| axes.clone()) != axes;
            let whole = match &launch.arguments[*argument].1 {
                Argument::Buffer(buffer) => buffer.array(),
                _ => bytes.clone(),
            };
            let [start, end] = [bytes.start, bytes.end].map(|at| at - whole.start);
            if *item != param.ty || is_other_tensor || !start.is_multiple_of(item.size()) {
                return Err(Error::unsupported(format!(
                    "`{name}` aliases a buffer of another type or shape"
                )));
            }
            let part = (*bytes != whole).then(|| start / item.size()..end / item.size());
            plan.sources.push(Source::Items { resource, part, rank: axes.len() });
        }
        Ok(plan)
    }

    /// Whether the kernel needs a scalar that it never reads: through LLVM, cubecl-cuda crashes with no argument.
    pub fn needs_filler(&self) -> bool {
        self.sources.iter().all(|source| *source == Source::Unused)
    }

    pub fn tensors_before(&self, resource: usize) -> usize {
        self.resources[..resource].iter().filter(|it| it.axes.is_some()).count()
    }
}
