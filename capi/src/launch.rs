//! Borrows a C caller's arguments for a launch.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};
use std::ops::Range;

use refcube_ir::{Buffer, Bytes, ConstantScalarValue, ElemType, Error, Interface};

use crate::foreign;

/// What one parameter is given. Set `input` or `output`.
///
/// Two buffers may be the very same memory, for a kernel that works in place. Any other overlap with an
/// `output` is refused.
/// cbindgen:field-names=[name, type, input, output, size, shape, rank]
#[repr(C)]
pub struct Argument {
    /// The parameter.
    pub name: *const c_char,
    /// The element type, such as `f32`. A type that C lacks may also go as the unsigned integer of its size.
    pub type_: *const c_char,
    /// A scalar, or a buffer that the kernel only reads.
    pub input: *const c_void,
    /// A buffer that the kernel may write. It counts as written already, so give it values.
    pub output: *mut c_void,
    /// In bytes.
    pub size: usize,
    /// The extent of each axis of a buffer, of which the last varies fastest.
    pub shape: *const usize,
    /// The length of `shape`. If 0, there is one axis.
    pub rank: usize,
}

/// A grid and its arguments.
#[repr(C)]
pub struct Launch {
    /// The cubes along each axis.
    pub cubes: [u32; 3],
    /// The units along each axis of a cube.
    pub cube_dim: [u32; 3],
    /// The units in a plane; 32 if 0.
    pub plane_dim: u32,
    /// One for each parameter, in any order.
    pub arguments: *const Argument,
    /// The length of `arguments`.
    pub argument_count: usize,
}

/// An argument whose memory is not borrowed yet.
struct Named<'a> {
    name: &'a str,
    elem: ElemType,
    is_scalar: bool,
    given: &'a Argument,
}

impl<'a> Named<'a> {
    /// # Safety
    /// As for [`Launch::borrow`].
    unsafe fn new(given: &'a Argument, interface: &Interface) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        let text = |text, what| unsafe { foreign::text(text, what) }?.ok_or_else(|| foreign::is_null(what));
        let (name, elem) =
            (text(given.name, "an argument's name")?, text(given.type_, "an argument's type")?);
        let elem = ElemType::from_name(elem)
            .ok_or_else(|| Error::invalid(format!("`{name}` has the unknown type `{elem}`")))?;
        if !given.input.is_null() && !given.output.is_null() {
            return Err(Error::invalid(format!("`{name}` has both an `input` and an `output`")));
        }
        let is_scalar = interface.params.iter().any(|(known, param)| known == name && !param.is_buffer());
        Ok(Self { name, elem, is_scalar, given })
    }

    /// An empty buffer needs no pointer, and serves either kind of parameter.
    fn is_output(&self) -> bool {
        !self.is_scalar && self.given.input.is_null()
    }

    fn start(&self) -> *const u8 {
        if self.given.input.is_null() { self.given.output.cast() } else { self.given.input.cast() }
    }

    fn addresses(&self) -> Range<usize> {
        self.start().addr()..self.start().addr().saturating_add(self.given.size)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let (own, other) = (self.addresses(), other.addresses());
        own.start.max(other.start) < own.end.min(other.end)
    }

    /// # Safety
    /// As for [`Launch::borrow`]; and this is one of `all`.
    unsafe fn borrow(&self, all: &[Self]) -> Result<refcube_ir::Argument<'a>, Error> {
        let (&Self { name, elem, given, .. }, what) = (self, format!("the memory of `{}`", self.name));
        // Only the first output at some addresses borrows them, so that no other reference aliases its own.
        let mut outputs = all.iter().filter(|other| other.is_output() && other.overlaps(self));
        if let Some(other) =
            outputs.clone().find(|other| self.is_scalar || other.addresses() != self.addresses())
        {
            return Err(Error::invalid(format!(
                "`{name}` overlaps `{}`, but is not the same buffer",
                other.name
            )));
        }
        if let Some(owner) = outputs.next().filter(|&owner| !std::ptr::eq(owner, self)) {
            return Ok(refcube_ir::Argument::Alias { of: owner.name, elements: None });
        }
        // SAFETY: the caller promises the memory, and no other argument that is borrowed can write to it.
        let (bytes, shape) = unsafe {
            let bytes = match self.is_output() {
                true => Bytes::Writable(foreign::bytes_mut(given.output.cast(), given.size, &what)?),
                false => Bytes::ReadOnly(foreign::items(self.start(), given.size, &what)?),
            };
            (bytes, foreign::items(given.shape, given.rank, &format!("the shape of `{name}`"))?)
        };
        match self.is_scalar {
            false => Ok(refcube_ir::Argument::Buffer(Buffer { shape, ..Buffer::new(elem, bytes) })),
            true if given.size == elem.size() => {
                Ok(refcube_ir::Argument::Scalar(ConstantScalarValue::from_bytes(elem, bytes.get())))
            }
            true => {
                Err(Error::invalid(format!("`{name}` is one `{elem}`, which is not {} bytes", given.size)))
            }
        }
    }
}

impl Launch {
    /// # Safety
    /// Each pointer in it is NULL or as its comment says. While the result lives, nothing else writes to what
    /// they point to or reads an `output`, and no `output` holds a name, a shape or these structs.
    pub(crate) unsafe fn borrow(&self, interface: &Interface) -> Result<refcube_ir::Launch<'_>, Error> {
        // SAFETY: the caller's promise, for all three calls.
        let arguments = unsafe {
            let given = foreign::items(self.arguments, self.argument_count, "`arguments`")?;
            let all: Vec<_> = given.iter().map(|it| Named::new(it, interface)).collect::<Result<_, _>>()?;
            all.iter().map(|it| Ok((it.name, it.borrow(&all)?))).collect::<Result<_, Error>>()?
        };
        let plane_dim = (self.plane_dim != 0).then_some(self.plane_dim);
        Ok(refcube_ir::Launch { cubes: self.cubes, cube_dim: self.cube_dim, plane_dim, arguments })
    }
}
