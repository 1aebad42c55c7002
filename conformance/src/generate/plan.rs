//! What is settled about a program before its first op.

use refcube_ir::{ElemType, Op, StorageType, Type};

use super::choices::Choices;
use super::profile::Profile;

/// Cubes and their units, 64 or more in all: whole and partial planes, on one to three axes.
const GRIDS: [([u32; 3], [u32; 3]); 16] = [
    ([1, 1, 1], [64, 1, 1]),
    ([1, 1, 1], [64, 1, 1]),
    ([1, 1, 1], [64, 1, 1]),
    ([1, 1, 1], [16, 4, 1]),
    ([1, 1, 1], [4, 8, 2]),
    ([1, 1, 1], [32, 2, 1]),
    ([1, 1, 1], [70, 1, 1]),
    ([1, 1, 1], [5, 7, 2]),
    ([1, 1, 1], [96, 1, 1]),
    ([2, 1, 1], [32, 1, 1]),
    ([2, 1, 1], [32, 1, 1]),
    ([2, 1, 1], [33, 1, 1]),
    ([1, 2, 1], [8, 4, 1]),
    ([1, 1, 2], [6, 3, 2]),
    ([2, 1, 1], [64, 1, 1]),
    ([3, 1, 1], [24, 1, 1]),
];
/// Those that take longer.
const RARE_GRIDS: [([u32; 3], [u32; 3]); 5] = [
    ([2, 2, 2], [4, 2, 1]),
    ([1, 1, 1], [16, 16, 1]),
    ([2, 2, 1], [16, 2, 1]),
    ([13, 1, 1], [5, 1, 1]),
    ([1, 1, 1], [1024, 1, 1]),
];

pub struct Plan {
    pub cubes: [u32; 3],
    pub cube_dim: [u32; 3],
    pub plane_dim: u32,
    /// In a cube.
    pub units: u32,
    /// The units of all cubes.
    pub total: u32,
    pub index_type: ElemType,
    /// Most values have one of these, so that they can meet.
    pub types: Vec<Type>,
    /// An op that is drawn more often than the rest. An approximate one is drawn only so.
    pub focus: Option<Op>,
    /// Whether units may end early. No barrier can then count on them.
    pub returns: bool,
    /// Whether floats are multiplied. A backend that contracts then gets no float sums.
    pub has_products: bool,
}

impl Plan {
    pub fn new(choices: &mut Choices<'_>, profile: &Profile) -> Self {
        let device = &profile.device;
        let (least, most) = device.plane_dim_range;
        let plane_dim = if choices.one_in(4) { choices.of([8, 16, 64, 4, 7, 1]) } else { device.plane_dim };
        let plane_dim = if (least..=most).contains(&plane_dim) { plane_dim } else { device.plane_dim };
        let grid = if choices.one_in(40) { choices.of(RARE_GRIDS) } else { choices.of(GRIDS) };
        let narrow = device.wgsize.min(device.wisize[0]).clamp(1, 64) as u32;
        let (cubes, cube_dim) = match device.check_grid(grid.0, grid.1, plane_dim) {
            Ok(()) => grid,
            Err(_) => ([64u32.div_ceil(narrow).min(device.max_cubes[0]), 1, 1], [narrow, 1, 1]),
        };
        let units = cube_dim.iter().product();

        let mut types = vec![Type::U32];
        for _ in 0..1 + choices.below(3) {
            let usual = choices.of([ElemType::F32, ElemType::I32, ElemType::U32]);
            let elem = choices.among(&profile.elems).filter(|_| !choices.one_in(3)).unwrap_or(usual);
            let factor = choices.of([2, 4, 8]);
            let ty = match choices.below(16) {
                0..=11 => Type::scalar(elem),
                12..=14 => Type::vector(elem, choices.of([2, 4, 2, 3, 2, 4, 2, 8])),
                _ => StorageType::Packed(elem, factor).into(),
            };
            types.extend((ty.check().is_ok() && profile.has(Op::Store, ty)).then_some(ty));
        }
        let is_wide = choices.one_in(12) && profile.has(Op::Store, ElemType::U64.into());
        Self {
            cubes,
            cube_dim,
            plane_dim,
            units,
            total: units * cubes.iter().product::<u32>(),
            index_type: if is_wide { ElemType::U64 } else { ElemType::U32 },
            types,
            focus: choices.among(&profile.focus_ops),
            returns: choices.one_in(8),
            has_products: choices.one_in(2),
        }
    }

    pub fn has_whole_planes(&self) -> bool {
        self.units.is_multiple_of(self.plane_dim)
    }
}
