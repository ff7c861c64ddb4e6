; Each class of instruction, and each address space, a different number of times.
target triple = "spir64"

@tile = addrspace(3) global [4 x i32] undef

declare spir_func void @_Z7barrierj(i32)

define spir_kernel void @classes(ptr addrspace(1) %g, ptr addrspace(2) %c, <4 x float> %v, { i32, i32 } %pair) {
entry:
  %p = alloca i32
  %a = load i32, ptr addrspace(1) %g
  %b = load i32, ptr addrspace(2) %c
  %quotient = sdiv i32 %a, %b
  %rest = urem i32 %quotient, 3
  %sum = add i32 %rest, 1
  %square = fmul <4 x float> %v, %v
  %ratio = fdiv <4 x float> %square, %v
  %shifted = ashr i32 %sum, 1
  %mixed = xor i32 %shifted, %a
  %lane = extractelement <4 x float> %ratio, i32 0
  %moved = insertelement <4 x float> %v, float %lane, i32 1
  %turned = shufflevector <4 x float> %moved, <4 x float> poison, <4 x i32> zeroinitializer
  %first = extractvalue { i32, i32 } %pair, 0
  store i32 %first, ptr %p
  store i32 %mixed, ptr addrspace(3) @tile
  call spir_func void @_Z7barrierj(i32 1)
  %same = icmp eq i32 %a, %b
  br i1 %same, label %write, label %done
write:
  %shared = load i32, ptr addrspace(3) @tile
  store i32 %shared, ptr addrspace(1) %g
  store <4 x float> %turned, ptr addrspace(1) %g
  br label %done
done:
  ret void
}
