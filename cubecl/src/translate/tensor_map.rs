//! Copies through tensor maps.
//!
//! A translation is for one format of each map. Only the tensor's extents and strides vary between launches.

use cubecl_core::server::TensorMapMeta;
use cubecl_ir::dialect::OperationPtrExt;
use cubecl_ir::dialect::tma::{WaitGroupOp, WaitGroupReadOp};
use cubecl_server::tma::{OobFill, TensorMapFormat, TensorMapInterleave, TensorMapSwizzle};
use refcube_ir::ElemType::U64;
use refcube_ir::{Attribute, Instruction, Location, MapFormat, Op, Type, Variable, VariableKind};

use super::{Meaning, Origin, Result, Source, Translator, unknown};

fn format(map: &TensorMapMeta) -> Result<MapFormat> {
    if map.interleave != TensorMapInterleave::None {
        return Err("interleaved tensor maps are not supported".into());
    }
    let sizes = |sizes: &[usize]| sizes.iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
    let (tile, lower, upper) = match &map.format {
        TensorMapFormat::Tiled(tiled) => (sizes(&tiled.tile_size), Vec::new(), Vec::new()),
        TensorMapFormat::Im2col(it) => (
            vec![it.pixels_per_column, it.channels_per_pixel],
            it.pixel_box_lower_corner.clone(),
            it.pixel_box_upper_corner.clone(),
        ),
        TensorMapFormat::Im2colWide(_) => return Err("wide im2col tensor maps are not supported".into()),
    };
    let swizzle = match map.swizzle {
        TensorMapSwizzle::None => 0,
        TensorMapSwizzle::B32 => 32,
        TensorMapSwizzle::B64 => 64,
        TensorMapSwizzle::B128 => 128,
        other => return Err(format!("the swizzle {other:?} is not supported")),
    };
    Ok(MapFormat {
        tile,
        steps: sizes(&map.elem_stride),
        lower,
        upper,
        swizzle,
        fills_nan: map.oob_fill == OobFill::NaN,
    })
}

impl Translator<'_> {
    pub(super) fn tensor_copy(&self, source: Source, name: &str) -> Result<()> {
        let (ctx, code) = (self.ctx, &self.code);
        let groups = |most: usize| vec![Variable::from(most.try_into().unwrap_or(u32::MAX))];
        let copy = |tile, first_coordinate| -> Result<_> {
            let head =
                [&self.start_of(self.pointer(source, tile)?)[..], &[self.tensor_map(source)?]].concat();
            Ok([head, self.operands(source, first_coordinate)?].concat())
        };
        let (op, operands) = match name {
            "load" | "load_im2col" => {
                (Op::TensorLoad, [self.barrier_of(source)?.into(), copy(2, 3)?].concat())
            }
            "store" => (Op::TensorStore, copy(0, 2)?),
            "commit_group" => (Op::TensorCommit, Vec::new()),
            "wait_group" => (Op::TensorWait, groups(self.typed::<WaitGroupOp>(source)?.max_pending(ctx).0)),
            "wait_group_read" => {
                (Op::TensorWaitRead, groups(self.typed::<WaitGroupReadOp>(source)?.max_pending(ctx).0))
            }
            _ => return unknown(),
        };
        code.effect(op, &operands);
        Ok(())
    }

    /// The one that is `source`'s second operand. It is declared when it is first used.
    fn tensor_map(&self, source: Source) -> Result<Variable> {
        let (code, operand) = (&self.code, source.operand(self.ctx, 1));
        let position = match self.meaning(operand)? {
            Meaning::TensorMap(position) => position,
            _ => return Err("an operand is no tensor map".into()),
        };
        if let Some(&known) = self.declared_maps.borrow().get(&position) {
            return Ok(known);
        }
        let theirs = self.tensor_maps[position].map_or_else(unknown, Ok)?;
        let (buffer, rank) = (self.resource(position), theirs.metadata.shape.len());
        let name = code.name_of(buffer);
        let number = |nth| {
            let (what, axis) = if nth < rank { ("extent", nth) } else { ("stride", nth - rank) };
            self.parameter(Origin::MapAxis(position, nth), &format!("{name}_{what}_{axis}"), U64.into())
        };
        let operands = [buffer].into_iter().chain((0..(2 * rank).saturating_sub(1)).map(number)).collect();
        let map = code.fresh(&format!("{name}_map"), |id| VariableKind::Slice { id }, Type::TENSOR_MAP);
        let declaration = Instruction::new(Op::TensorMap, operands, vec![map], Location::default());
        code.hoist(Instruction { attribute: Attribute::Map(format(theirs)?.into()), ..declaration });
        self.declared_maps.borrow_mut().insert(position, map);
        Ok(map)
    }
}
